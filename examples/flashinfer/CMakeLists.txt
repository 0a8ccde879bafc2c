cmake_minimum_required(VERSION 3.25)
set(CMAKE_CUDA_ARCHITECTURES native CACHE STRING "")
set(CMAKE_BUILD_TYPE Release CACHE STRING "")
project(flashinfer LANGUAGES CXX CUDA)

find_package(headroom 0.1 REQUIRED COMPONENTS plugin)

set(FLASHINFER_DATA "" CACHE PATH "flashinfer/data in the flashinfer-python package")
if(NOT EXISTS ${FLASHINFER_DATA}/include/flashinfer/attention/prefill.cuh)
  message(FATAL_ERROR "Set FLASHINFER_DATA to flashinfer/data in the flashinfer-python 0.7.8 package")
endif()

add_library(flashinfer MODULE flashinfer.cu)
target_link_libraries(flashinfer PRIVATE headroom::plugin)
target_compile_features(flashinfer PRIVATE cuda_std_17)
# FlashInfer builds itself with fast math, and with the CCCL that it carries.
target_compile_options(flashinfer PRIVATE --use_fast_math --expt-relaxed-constexpr)
target_include_directories(flashinfer PRIVATE ${FLASHINFER_DATA}/include ${FLASHINFER_DATA}/cccl/cub
  ${FLASHINFER_DATA}/cccl/libcudacxx/include ${FLASHINFER_DATA}/cccl/thrust)
