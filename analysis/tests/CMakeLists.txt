if(NOT HEADROOM_TESTS)
  return()
endif()

headroom_test(analysis_tests
  SOURCES compare_test.cpp present_test.cpp read_test.cpp recording_test.cpp search_test.cpp statistics_test.cpp
          text_test.cpp fuzz_reader.cpp
  LIBRARIES headroom_compare headroom_search)

# `cmake --preset fuzz` builds everything for libFuzzer.
if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  headroom_program(fuzz_reader SOURCES fuzz_reader.cpp LIBRARIES headroom_compare -fsanitize=fuzzer)
endif()
