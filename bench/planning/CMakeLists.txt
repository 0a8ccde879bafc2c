headroom_library(headroom_planning
  SOURCES call_plan.cpp planned_row.cpp sampling.cpp workload.cpp
  PUBLIC headroom_cases)

headroom_test(planning_test SOURCES tests/planning_test.cpp LIBRARIES headroom_planning)
