# Other processes: starting and stopping them, receiving a recorded program's events, and git.
headroom_library(headroom_process
  SOURCES child_process.cpp event_server.cpp file_claim.cpp git_bisection.cpp native_frames.cpp output_tail.cpp
          process_tree.cpp recorded_run.cpp repository.cpp stop_signals.cpp
  PUBLIC headroom_search Threads::Threads)
