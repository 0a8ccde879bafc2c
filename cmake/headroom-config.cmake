# find_package(headroom) defines each of these targets whose needs are met. As COMPONENTS, they are required.
#
#   headroom::plugin                           needs nothing
#   headroom::plan, ::profiles                 need {fmt}
#   headroom::kernels, ::reference, ::recorder need {fmt}, the CUDA toolkit, and a Headroom that was built with it

include(${CMAKE_CURRENT_LIST_DIR}/headroom-plugin.cmake)

if(CMAKE_CXX_COMPILER_LOADED)
  find_package(fmt QUIET HINTS ${CMAKE_CURRENT_LIST_DIR}/../../..)
endif()
if(NOT TARGET fmt::fmt)
  set(headroom_lacks "C++ and the {fmt} library")
else()
  include(${CMAKE_CURRENT_LIST_DIR}/headroom-host.cmake)
  find_package(Threads QUIET)
  include(${CMAKE_CURRENT_LIST_DIR}/Toolkit.cmake)
  if(NOT EXISTS ${CMAKE_CURRENT_LIST_DIR}/headroom-cuda.cmake)
    set(headroom_lacks "a Headroom that was built with CUDA")
  elseif(headroom_toolkit_lacks)
    set(headroom_lacks "the CUDA toolkit's ${headroom_toolkit_lacks}; set CUDA_HOME")
  else()
    include(${CMAKE_CURRENT_LIST_DIR}/headroom-cuda.cmake)
  endif()
endif()

foreach(component IN LISTS headroom_FIND_COMPONENTS)
  if(TARGET headroom::${component})
    set(headroom_${component}_FOUND TRUE)
  elseif(headroom_FIND_REQUIRED_${component})
    set(headroom_FOUND FALSE)
    set(headroom_NOT_FOUND_MESSAGE "There is no headroom::${component}")
    if(headroom_lacks)
      string(APPEND headroom_NOT_FOUND_MESSAGE ", for want of ${headroom_lacks}")
    endif()
  endif()
endforeach()
