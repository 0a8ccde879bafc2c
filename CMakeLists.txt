cmake_minimum_required(VERSION 3.25)
project(headroom VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Benchmarks and workspace profiles for attention kernels")

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(Options)
include(Dependencies)
include(Targets)

# Each part may include and link only the parts above it.
add_subdirectory(kernels)
add_subdirectory(profiles)
add_subdirectory(analysis)
add_subdirectory(bench)

include(Install)
if(SKBUILD)
  include(Wheel)
endif()
