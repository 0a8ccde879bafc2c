# What to build, and with which compilers.

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")  # as fast here, built sooner
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)  # The toolkit is seldom on the loader's path.

find_program(CMAKE_CUDA_COMPILER nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
if(CMAKE_CUDA_COMPILER)
  set(have_nvcc ON)
else()
  set(have_nvcc OFF)
endif()

option(HEADROOM_CUDA "Build the kernels, the CUPTI hooks and the benchmark binaries" ${have_nvcc})
option(HEADROOM_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(HEADROOM_WERROR "Treat warnings as errors" OFF)
option(HEADROOM_UNITY "Compile each target's host sources together, and its small kernels, which is faster" ON)

if(HEADROOM_CUDA)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    # Machine code for Ampere, Ada and Hopper, and PTX that any later card compiles when it loads.
    set(CMAKE_CUDA_ARCHITECTURES "80;90a-real" CACHE STRING "CUDA architectures")
  endif()
  enable_language(CUDA)
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12.5)
    message(FATAL_ERROR "Headroom needs CUDA 12.5 or later, and ${CMAKE_CUDA_COMPILER} is ${CMAKE_CUDA_COMPILER_VERSION}. "
                        "Set CUDA_HOME to a newer toolkit, or pass -DHEADROOM_CUDA=OFF for the commands that need no GPU")
  endif()
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)  # CMake 3.25 does not know this dialect of nvcc's
  set(CMAKE_CUDA_STANDARD 20)
  set(CMAKE_CUDA_EXTENSIONS OFF)
endif()

if(HEADROOM_TESTS)
  enable_testing()
endif()
