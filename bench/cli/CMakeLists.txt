headroom_library(headroom_cli
  SOURCES ab_command.cpp child_process.cpp compare_command.cpp compare_flags.cpp event_server.cpp
          file_claim.cpp find_command.cpp journal.cpp list_command.cpp merge_command.cpp output_tail.cpp
          plan_command.cpp probes.cpp process_tree.cpp record_command.cpp recorded_run.cpp report_command.cpp
          result_output.cpp revision.cpp run.cpp run_command.cpp stop_signals.cpp visible_gpus.cpp worker.cpp
  PUBLIC headroom_compare headroom_search headroom_planning Threads::Threads ${CMAKE_DL_LIBS})

# It links no CUDA library: whatever touches a GPU happens in a worker.
headroom_program(headroom SOURCES main.cpp LIBRARIES headroom_cli)
