# For find_package(oclw). Paths are relative, so the installed tree may move.
get_filename_component(OCLW_INCLUDE_DIR "${CMAKE_CURRENT_LIST_DIR}/../../../include" ABSOLUTE)
include("${CMAKE_CURRENT_LIST_DIR}/oclw-targets.cmake")
