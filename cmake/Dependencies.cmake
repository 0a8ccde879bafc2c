# An installed library is used if there is one. Pinned.cmake supplies the rest.

include(Pinned)

find_package(Threads REQUIRED)
find_package(fmt 9 QUIET)
find_package(CLI11 2.1 QUIET)
set(FMT_INSTALL ON)  # The installed libraries need it.
headroom_provide(fmt fmt::fmt)
headroom_provide(CLI11 CLI11::CLI11)

# RapidJSON's own CMake package defines no target, and differs between distributions.
find_path(HEADROOM_RAPIDJSON rapidjson/reader.h DOC "The folder of RapidJSON's headers")
if(HEADROOM_RAPIDJSON)
  add_library(RapidJSON::headers INTERFACE IMPORTED)
  target_include_directories(RapidJSON::headers INTERFACE ${HEADROOM_RAPIDJSON})
endif()
headroom_provide(RapidJSON RapidJSON::headers)

# Only the headers of Boost.Math are used. The pinned copy comes without the rest of Boost.
find_path(HEADROOM_BOOST_MATH boost/math/distributions/students_t.hpp DOC "The folder of Boost's headers")
if(HEADROOM_BOOST_MATH AND NOT TARGET Boost::math)
  add_library(Boost::math INTERFACE IMPORTED)
  target_include_directories(Boost::math INTERFACE ${HEADROOM_BOOST_MATH})
elseif(NOT TARGET Boost::math)
  headroom_provide(boost_math Boost::math)
  target_compile_definitions(Boost::math INTERFACE BOOST_MATH_STANDALONE)
endif()

# Fast C++ CSV Parser is one header, csv.h, which distributions put in a folder of its own.
find_path(HEADROOM_FCCP libfccp/csv.h DOC "The folder that holds libfccp/csv.h")
if(HEADROOM_FCCP)
  add_library(fccp::headers INTERFACE IMPORTED)
  target_include_directories(fccp::headers INTERFACE ${HEADROOM_FCCP}/libfccp)
endif()
headroom_provide(fccp fccp::headers)

if(HEADROOM_TESTS)
  find_package(GTest 1.12 QUIET)
  find_package(valijson QUIET)
  find_package(nlohmann_json 3.11 QUIET)
  set(INSTALL_GTEST OFF)
  headroom_provide(GTest GTest::gtest_main)
  headroom_provide(valijson valijson OPTIONAL)
  headroom_provide(nlohmann_json nlohmann_json::nlohmann_json OPTIONAL)  # The schema check's own strict parser.
  include(GoogleTest)
endif()

if(HEADROOM_CUDA)
  find_package(benchmark 1.7.1 QUIET)
  set(BENCHMARK_ENABLE_TESTING OFF)
  set(BENCHMARK_ENABLE_INSTALL OFF)
  headroom_provide(benchmark benchmark::benchmark)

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
