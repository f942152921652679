# Gives oclw's targets to add_subdirectory and FetchContent, and installs them for find_package.
# Tests and examples are in the Makefile.
cmake_minimum_required(VERSION 3.14...3.25)

file(STRINGS "${CMAKE_CURRENT_LIST_DIR}/oclw.h" version REGEX "define OCLW_VERSION_STRING")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version}")
project(oclw VERSION ${version} LANGUAGES NONE) # it takes the user's, C or C++

if(NOT CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set(OCLW_INCLUDE_DIR "${PROJECT_SOURCE_DIR}")
  include(packaging/oclw-targets.cmake)
else()
  configure_file(packaging/oclw.pc.in oclw.pc @ONLY)
  configure_file(packaging/oclw-config-version.cmake.in oclw-config-version.cmake @ONLY)
  install(FILES oclw.h DESTINATION include)
  install(FILES "${PROJECT_BINARY_DIR}/oclw.pc" DESTINATION share/pkgconfig)
  install(FILES packaging/oclw-config.cmake packaging/oclw-targets.cmake
                "${PROJECT_BINARY_DIR}/oclw-config-version.cmake"
          DESTINATION share/cmake/oclw)
endif()
