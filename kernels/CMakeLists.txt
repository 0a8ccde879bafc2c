headroom_library(headroom_plan
  SOURCES plan/arithmetic.cpp plan/problem.cpp plan/text.cpp
  PUBLIC fmt::fmt)
