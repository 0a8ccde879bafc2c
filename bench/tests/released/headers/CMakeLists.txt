cmake_minimum_required(VERSION 3.25)
project(released_headers LANGUAGES CXX)

find_package(headroom 0.1 REQUIRED COMPONENTS plan profiles kernels reference recorder)

add_executable(released_headers main.cpp)
target_link_libraries(released_headers PRIVATE headroom::reference headroom::recorder toolkit::cupti)
