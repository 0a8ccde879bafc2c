cmake_minimum_required(VERSION 3.25)
project(decode_once LANGUAGES CXX)

find_package(headroom 0.1 REQUIRED COMPONENTS kernels reference recorder)

add_executable(decode_once decode_once.cpp)
target_link_libraries(decode_once PRIVATE headroom::kernels headroom::reference headroom::recorder)
