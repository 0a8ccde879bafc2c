headroom_library(headroom_planning
  SOURCES call_plan.cpp planned_row.cpp workload.cpp
  PUBLIC headroom_cases)
