# Installed packages first; a pinned download for whatever is missing.

include(FetchContent)

# headroom_require(<package> <oldest version> <GitHub repository> <tag>)
macro(headroom_require package version repository tag)
  find_package(${package} ${version} QUIET)
  if(NOT ${package}_FOUND)
    message(STATUS "${package} is not installed: downloading ${repository} ${tag}")
    FetchContent_Declare(${package} GIT_REPOSITORY https://github.com/${repository}.git GIT_TAG ${tag}
                         GIT_SHALLOW ON SYSTEM)
    FetchContent_MakeAvailable(${package})
  endif()
endmacro()

find_package(Threads REQUIRED)
set(FMT_INSTALL ON)  # The installed libraries need it.
headroom_require(fmt 9 fmtlib/fmt 10.2.1)
headroom_require(nlohmann_json 3.11 nlohmann/json v3.11.3)
headroom_require(CLI11 2.1 CLIUtils/CLI11 v2.4.2)

if(HEADROOM_TESTS)
  set(INSTALL_GTEST OFF)
  headroom_require(GTest 1.12 google/googletest v1.14.0)
  include(GoogleTest)
  headroom_require(valijson "" tristanpenman/valijson v1.0.3)
endif()

if(HEADROOM_CUDA)
  set(BENCHMARK_ENABLE_TESTING OFF)
  set(BENCHMARK_ENABLE_INSTALL OFF)
  headroom_require(benchmark 1.7.1 google/benchmark v1.9.1)

  include(Toolkit)
  if(headroom_toolkit_lacks)
    message(FATAL_ERROR "The CUDA toolkit lacks ${headroom_toolkit_lacks}. Install that, or pass -DHEADROOM_CUDA=OFF")
  endif()
  find_path(HEADROOM_CUDNN_FRONTEND cudnn_frontend.h DOC "The folder of cudnn_frontend.h, for the cuDNN backend")
  if(HEADROOM_CUDNN_FRONTEND)
    headroom_import_cuda(cudnn cudnn cudnn.h)
    headroom_import_cuda(nvrtc nvrtc nvrtc.h)
    if(headroom_toolkit_lacks)
      message(FATAL_ERROR "The cuDNN backend needs ${headroom_toolkit_lacks}")
    endif()
  endif()
endif()
