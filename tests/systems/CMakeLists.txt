# What the Windows and macOS jobs build and run: the portability programs, as C and as C++, with the
# system's own compiler. Where there is no OpenCL device, the programs are built but skipped.
cmake_minimum_required(VERSION 3.16...3.25)
project(systems LANGUAGES C CXX)
enable_testing()
add_subdirectory(../.. oclw)

if(MSVC)
  add_compile_options(/W3 /sdl)
else()
  add_compile_options(-Wall -Wextra -Werror)
endif()

set(portability "${PROJECT_SOURCE_DIR}/../portability")
foreach(name program arguments)
  configure_file("${portability}/${name}.c" ${name}.cpp COPYONLY)
endforeach()

function(add_program name target)
  add_executable(${name} ${ARGN})
  target_include_directories(${name} PRIVATE "${portability}")
  target_link_libraries(${name} PRIVATE ${target})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "cannot find an OpenCL device")
endfunction()

add_program(program-c oclw::oclw "${portability}/program.c")
add_program(program-cpp oclw::dynamic program.cpp)
add_program(arguments-c oclw::static "${portability}/arguments.c")
add_program(arguments-cpp oclw::static arguments.cpp)
add_program(layer oclw::static "${portability}/layer.cpp")
