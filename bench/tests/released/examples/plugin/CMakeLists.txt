cmake_minimum_required(VERSION 3.25)
set(CMAKE_CUDA_ARCHITECTURES 80 CACHE STRING "")
project(simple LANGUAGES CXX CUDA)

find_package(headroom 0.1 REQUIRED COMPONENTS plugin)

add_library(simple MODULE simple.cu)
target_link_libraries(simple PRIVATE headroom::plugin)
