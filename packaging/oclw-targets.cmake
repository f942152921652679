# Two targets over the header in OCLW_INCLUDE_DIR. One of your files defines OCLW_IMPLEMENTATION.
#   oclw::oclw      links the OpenCL loader
#   oclw::dynamic   defines OCLW_DYNAMIC instead, so the program starts where there is none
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
get_property(oclw_languages GLOBAL PROPERTY ENABLED_LANGUAGES)
foreach(oclw_target oclw::oclw oclw::dynamic)
  if("C" IN_LIST oclw_languages)
    target_compile_features(${oclw_target} INTERFACE c_std_11)
  endif()
  if("CXX" IN_LIST oclw_languages)
    target_compile_features(${oclw_target} INTERFACE cxx_std_11)
  endif()
endforeach()
