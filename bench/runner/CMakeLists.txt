# Running cases in worker processes, and saving their rows as they arrive.
headroom_library(headroom_runner
  SOURCES bisection.cpp experiment.cpp journal.cpp probes.cpp python.cpp run.cpp trace_run.cpp trial_log.cpp
          visible_gpus.cpp worker.cpp
  PUBLIC headroom_compare headroom_planning headroom_process ${CMAKE_DL_LIBS})

if(HEADROOM_CUDA AND HEADROOM_CUDNN_FRONTEND)
  file(STRINGS ${HEADROOM_cudnn_INCLUDE}/cudnn_version.h cudnn_version REGEX "^#define CUDNN_(MAJOR|MINOR|PATCHLEVEL) ")
  list(TRANSFORM cudnn_version REPLACE ".* " "")
  list(JOIN cudnn_version . cudnn_version)
endif()
target_compile_definitions(headroom_runner PRIVATE HEADROOM_CUDNN_VERSION="${cudnn_version}")
