# Three targets over the header in OCLW_INCLUDE_DIR.
#   oclw::static    the implementation, compiled once, and the OpenCL loader
#   oclw::oclw      the header and the loader; one of your files defines OCLW_IMPLEMENTATION
#   oclw::dynamic   the same with OCLW_DYNAMIC, so the program starts where there is no loader
if(TARGET oclw::oclw)
  return()
endif()

find_package(OpenCL REQUIRED)
find_package(Threads REQUIRED)

add_library(oclw::oclw INTERFACE IMPORTED GLOBAL)
target_include_directories(oclw::oclw INTERFACE "${OCLW_INCLUDE_DIR}")
target_link_libraries(oclw::oclw INTERFACE OpenCL::OpenCL Threads::Threads ${CMAKE_DL_LIBS})

add_library(oclw::dynamic INTERFACE IMPORTED GLOBAL)
target_compile_definitions(oclw::dynamic INTERFACE OCLW_DYNAMIC)
target_include_directories(oclw::dynamic INTERFACE "${OCLW_INCLUDE_DIR}" ${OpenCL_INCLUDE_DIRS})
target_link_libraries(oclw::dynamic INTERFACE Threads::Threads ${CMAKE_DL_LIBS})

# oclw_run needs C11 or C++11, and MSVC's default for C is older. CMake refuses a feature of a
# language that the project has not enabled.
foreach(oclw_target oclw::oclw oclw::dynamic)
  if(CMAKE_C_COMPILER_LOADED)
    target_compile_features(${oclw_target} INTERFACE c_std_11)
  endif()
  if(CMAKE_CXX_COMPILER_LOADED)
    target_compile_features(${oclw_target} INTERFACE cxx_std_11)
  endif()
endforeach()

# It is built with the project's own compiler and flags, and only if something links it.
set(oclw_source "${CMAKE_CURRENT_BINARY_DIR}/oclw_implementation.c")
if(NOT CMAKE_C_COMPILER_LOADED)
  string(APPEND oclw_source pp)
endif()
file(GENERATE OUTPUT "${oclw_source}" CONTENT "#define OCLW_IMPLEMENTATION\n#include <oclw.h>\n")
add_library(oclw_static STATIC EXCLUDE_FROM_ALL "${oclw_source}")
set_target_properties(oclw_static PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(oclw_static PUBLIC oclw::oclw)
add_library(oclw::static ALIAS oclw_static)
