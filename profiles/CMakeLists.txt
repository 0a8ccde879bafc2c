set(headroom_unity_by_folder ON)  # The library that `record` injects takes only the pieces that need no {fmt}.

headroom_library(headroom_profiles
  SOURCES busy_time.cpp call_stack.cpp diagnosis.cpp event_fold.cpp gpus.cpp held_memory.cpp kernel_name.cpp
          launch_log.cpp memory_ledger.cpp other_tools.cpp tensor_map.cpp
          stream/sender.cpp stream/socket.cpp stream/wire.cpp
  PUBLIC headroom_plan
  PRIVATE $<BUILD_INTERFACE:RapidJSON::headers>)
file(GLOB gpus CONFIGURE_DEPENDS gpus/*.json)
headroom_embed(headroom_profiles gpu_files ${gpus})
headroom_test(profiles_test SOURCES tests/profiles_test.cpp tests/wire_test.cpp LIBRARIES headroom_profiles)

# What the hooks learn from the program around them: its stacks and its frameworks' allocators. It needs no CUDA.
headroom_library(headroom_origins
  SOURCES inject/call_sites.cpp inject/loaded_objects.cpp inject/origins.cpp inject/python_frames.cpp
          inject/pytorch_allocator.cpp
  PUBLIC headroom_profiles ${CMAKE_DL_LIBS})

if(HEADROOM_CUDA)
  headroom_library(headroom_recorder
    SOURCES cupti/driver_calls.cpp cupti/driver_queries.cpp cupti/graphs.cpp cupti/held_memory_probe.cpp
            cupti/hooks.cpp cupti/host_work.cpp cupti/launch_calls.cpp cupti/memory_calls.cpp
            cupti/missing_images.cpp cupti/recorder.cpp nvml.cpp nvtx_range.cpp
    PUBLIC headroom_profiles
    PRIVATE toolkit::cupti toolkit::cudart)

  # What `headroom record` loads into a program. It carries its own C++ library, since a Python environment may
  # hold an older one, and needs nothing else but CUPTI.
  # The files that use {fmt} stay apart from those that it links.
  set_source_files_properties(cupti/recorder.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  add_library(headroom-inject MODULE inject/cuda_entry.cpp inject/nvtx_entry.cpp inject/nvtx_payload.cpp
                                     inject/nvtx_ranges.cpp)
  target_link_libraries(headroom-inject PRIVATE headroom_origins headroom_recorder toolkit::cupti)
  target_link_options(headroom-inject PRIVATE -static-libstdc++ -static-libgcc
    LINKER:--as-needed,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/inject/exports.map)
  headroom_group_sources(headroom-inject)
  headroom_set_flags(headroom-inject)

  headroom_test(recorder_gpu_test GPU
    SOURCES tests/faults_test.cpp tests/probe_kernel.cu tests/recorder_test.cpp
    LIBRARIES headroom_recorder headroom_kernels toolkit::cupti
    DEFINITIONS CUDA_HEADER="${HEADROOM_cudart_INCLUDE}/cuda.h")
endif()
