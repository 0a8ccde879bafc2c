headroom_join_kernels(timing_kernels gate.cu read_memory.cu)
headroom_library(headroom_measure
  SOURCES audit.cpp benchmark_main.cpp call_fixture.cpp card.cpp ceilings.cpp fixture.cpp measurement.cpp profiler.cpp
          session.cpp time_case.cpp timer.cpp ${timing_kernels}
          backends/built_in.cpp backends/cudnn_forms.cpp backends/plugin.cpp
          tpot/decompressed_prefill.cpp tpot/latent_pass.cpp tpot/network.cpp
          tpot/prompt_tables.cpp tpot/serving_fixture.cpp tpot/tpot_fixture.cpp
  PUBLIC headroom_planning headroom_recorder headroom_reference benchmark::benchmark)

if(HEADROOM_CUDNN_FRONTEND)
  target_sources(headroom_measure PRIVATE backends/cudnn.cpp)
  target_link_libraries(headroom_measure PRIVATE toolkit::cudnn toolkit::nvrtc)
  target_include_directories(headroom_measure SYSTEM PRIVATE ${HEADROOM_CUDNN_FRONTEND})
  # The frontend's headers take minutes to optimise, and none of their code is timed.
  set_source_files_properties(backends/cudnn.cpp PROPERTIES COMPILE_OPTIONS "${headroom_build_quickly}"
                              COMPILE_DEFINITIONS CUDNN_FRONTEND_SKIP_JSON_LIB)
else()
  target_sources(headroom_measure PRIVATE backends/cudnn_absent.cpp)
endif()

add_custom_target(headroom_workers)
foreach(op ${headroom_worker_ops})
  headroom_program(headroom-${op} SOURCES main.cpp LIBRARIES headroom_measure)
  target_compile_definitions(headroom-${op} PRIVATE HEADROOM_OP=${op})
  add_dependencies(headroom_workers headroom-${op})
endforeach()

headroom_test(measure_gpu_test GPU ALONE Measure*:Cudnn.*
  SOURCES tests/cpu_decoder.cpp tests/cudnn_test.cpp tests/latent_layer_test.cpp tests/measure_test.cpp tests/serving_test.cpp
  LIBRARIES headroom_measure)
