headroom_library(headroom_profiles
  SOURCES diagnosis.cpp
  PUBLIC headroom_plan)
