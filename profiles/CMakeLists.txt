headroom_library(headroom_profiles
  SOURCES diagnosis.cpp gpus.cpp kernel_name.cpp launch_log.cpp memory_ledger.cpp other_tools.cpp
  PUBLIC headroom_plan
  PRIVATE nlohmann_json::nlohmann_json)
file(GLOB gpus CONFIGURE_DEPENDS gpus/*.json)
headroom_embed(headroom_profiles gpu_files ${gpus})
headroom_test(profiles_test SOURCES tests/profiles_test.cpp LIBRARIES headroom_profiles)

if(HEADROOM_CUDA)
  headroom_library(headroom_recorder
    SOURCES cupti/driver_calls.cpp cupti/driver_queries.cpp cupti/hooks.cpp cupti/recorder.cpp nvtx_range.cpp
    PUBLIC headroom_profiles
    PRIVATE toolkit::cupti toolkit::cudart)
  headroom_test(recorder_gpu_test GPU
    SOURCES tests/probe_kernel.cu tests/recorder_test.cpp
    LIBRARIES headroom_recorder headroom_kernels)
endif()
