# Running cases in worker processes, and saving their rows as they arrive.
headroom_library(headroom_runner
  SOURCES journal.cpp probes.cpp run.cpp visible_gpus.cpp worker.cpp
  PUBLIC headroom_compare headroom_planning headroom_process ${CMAKE_DL_LIBS})
