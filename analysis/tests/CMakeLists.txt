if(NOT HEADROOM_TESTS)
  return()
endif()

if(TARGET valijson AND TARGET nlohmann_json::nlohmann_json)
  headroom_library(headroom_schema_check SOURCES schema_check.cpp PRIVATE nlohmann_json::nlohmann_json valijson)
else()
  headroom_library(headroom_schema_check SOURCES schema_check_absent.cpp)
endif()
target_compile_definitions(headroom_schema_check PRIVATE
  RESULT_SCHEMA="${PROJECT_SOURCE_DIR}/analysis/result/result.schema.json")
target_compile_options(headroom_schema_check PRIVATE ${headroom_build_quickly})

headroom_test(analysis_tests
  SOURCES compare_test.cpp evidence_test.cpp explanation_test.cpp history_test.cpp present_test.cpp read_test.cpp
          recorded_gate_test.cpp recording_test.cpp report_test.cpp search_test.cpp
          speed_test.cpp statistics_test.cpp text_test.cpp fuzz_reader.cpp
  LIBRARIES headroom_compare headroom_schema_check headroom_search)
target_compile_definitions(analysis_tests PRIVATE PUBLISHED_RESULTS="${PROJECT_SOURCE_DIR}/results")

# Measures the rates of false alarms and of catches that the docs give.
headroom_program(gate_simulation SOURCES gate_simulation.cpp search_simulation.cpp
                 LIBRARIES headroom_compare headroom_search)
set_target_properties(gate_simulation PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# `cmake --preset fuzz` builds everything for libFuzzer.
if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  headroom_program(fuzz_reader SOURCES fuzz_reader.cpp LIBRARIES headroom_compare -fsanitize=fuzzer)
endif()
