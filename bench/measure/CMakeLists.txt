headroom_library(headroom_measure
  SOURCES backends/built_in.cpp call_fixture.cpp card.cpp ceilings.cpp fixture.cpp measurement.cpp nvml.cpp
          read_memory.cu session.cpp timer.cpp tpot_fixture.cpp
  PUBLIC headroom_planning headroom_recorder headroom_reference benchmark::benchmark)

foreach(op decode combine fmha tpot)
  headroom_program(headroom-${op} SOURCES main.cpp LIBRARIES headroom_measure)
  target_compile_definitions(headroom-${op} PRIVATE HEADROOM_OP=${op})
endforeach()

headroom_test(measure_gpu_test GPU SOURCES tests/measure_test.cpp LIBRARIES headroom_measure)
