headroom_library(headroom_planning
  SOURCES call_plan.cpp network_shape.cpp own_plan.cpp planned_row.cpp prefill.cpp sampling.cpp step_sample.cpp
          step_tally.cpp support_matrix.cpp trace_plan.cpp trace_times.cpp workload.cpp
  PUBLIC headroom_cases)

headroom_test(planning_test SOURCES tests/models_test.cpp tests/planning_test.cpp tests/probe_test.cpp tests/serving_test.cpp
          tests/trace_test.cpp
  LIBRARIES headroom_planning)
