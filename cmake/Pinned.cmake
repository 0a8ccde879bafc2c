# Supplies a library that is not installed: from the folder that scripts/fetch.sh fills if that has it, and otherwise by
# a download. The versions are in pinned-sources.txt.

include(FetchContent)

if(DEFINED ENV{HEADROOM_SOURCES})
  get_filename_component(headroom_sources "$ENV{HEADROOM_SOURCES}" ABSOLUTE BASE_DIR ${PROJECT_SOURCE_DIR})
else()
  set(headroom_sources ${PROJECT_SOURCE_DIR}/pinned-sources)
endif()

# FetchContent stops the configuration when a download fails, so the host is asked first.
function(headroom_can_reach url result)
  execute_process(COMMAND ${CMAKE_COMMAND} -E env GIT_TERMINAL_PROMPT=0 git ls-remote ${url} HEAD
                  TIMEOUT 20 RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
  string(COMPARE EQUAL "${status}" 0 reached)
  set(${result} ${reached} PARENT_SCOPE)
endfunction()

# headroom_provide(<name> <target> [OPTIONAL]) defines <target> from the pinned source, unless it is defined already.
function(headroom_provide name target)
  if(TARGET ${target})
    return()
  endif()
  file(STRINGS ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/pinned-sources.txt pin REGEX "^${name} ")
  separate_arguments(pin UNIX_COMMAND "${pin}")
  list(POP_FRONT pin name kind repository tag)
  set(url https://github.com/${repository}.git)
  string(TOUPPER FETCHCONTENT_SOURCE_DIR_${name} source_variable)
  string(TOLOWER ${name} lower_name)

  if(NOT ${source_variable} AND IS_DIRECTORY ${headroom_sources}/${name}-${tag})
    set(${source_variable} ${headroom_sources}/${name}-${tag})
  elseif(NOT ${source_variable} AND NOT EXISTS ${FETCHCONTENT_BASE_DIR}/${lower_name}-src/.git)
    headroom_can_reach(${url} reached)
    if(NOT reached AND ARGN STREQUAL "OPTIONAL")
      return()
    elseif(NOT reached)
      message(FATAL_ERROR "${name} is not installed, and ${url} cannot be reached. Run scripts/fetch.sh on a machine "
                          "with a network, and copy the folder that it fills to ${headroom_sources}")
    endif()
    message(STATUS "${name} is not installed: downloading ${repository} ${tag}")
  endif()

  set(shallow ON)
  set(include_folder include)
  if(kind STREQUAL "file")
    set(shallow OFF)  # A shallow clone may lack the commit.
    set(include_folder .)
  endif()
  if(NOT kind STREQUAL "cmake")
    set(without_its_cmake SOURCE_SUBDIR none)
  endif()
  FetchContent_Declare(${name} GIT_REPOSITORY ${url} GIT_TAG ${tag} GIT_SHALLOW ${shallow} GIT_SUBMODULES "" SYSTEM
                       UPDATE_DISCONNECTED ON ${without_its_cmake})
  FetchContent_MakeAvailable(${name})
  # For a second configuration of the project, which then needs neither the folder nor a network.
  set_property(GLOBAL APPEND_STRING PROPERTY HEADROOM_SOURCE_OPTIONS " '-D${source_variable}=${${lower_name}_SOURCE_DIR}'")
  if(NOT kind STREQUAL "cmake")
    add_library(${target} INTERFACE IMPORTED GLOBAL)
    target_include_directories(${target} INTERFACE ${${lower_name}_SOURCE_DIR}/${include_folder})
  endif()
endfunction()
