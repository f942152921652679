# A user's project. It gets oclw from OCLW_FOLDER or OCLW_TARBALL, or else finds it.
cmake_minimum_required(VERSION 3.14...3.25)
project(user LANGUAGES C)
include(FetchContent)
set(CMAKE_C_STANDARD 99) # too old for the example's oclw_run, so oclw's targets must raise it

if(OCLW_FOLDER)
  add_subdirectory("${OCLW_FOLDER}" oclw)
elseif(OCLW_TARBALL)
  FetchContent_Declare(oclw URL "${OCLW_TARBALL}")
  FetchContent_MakeAvailable(oclw)
else()
  find_package(oclw 999 QUIET)
  if(oclw_FOUND)
    message(FATAL_ERROR "the version file accepts a version that is too new")
  endif()
  find_package(oclw ${OCLW_VERSION} EXACT REQUIRED)
  find_package(oclw REQUIRED)
endif()

add_executable(saxpy saxpy.c)
target_link_libraries(saxpy PRIVATE ${OCLW_TARGET})
