# The commands and their options.
headroom_library(headroom_cli
  SOURCES ab_command.cpp bisect_command.cpp compare_command.cpp compare_flags.cpp experiment_flags.cpp
          describe_command.cpp find_command.cpp find_output.cpp
          find_settings.cpp history_command.cpp list_command.cpp merge_command.cpp model_output.cpp
          plan_command.cpp record_command.cpp report_command.cpp result_output.cpp run_command.cpp
  PUBLIC headroom_runner)

# It links no CUDA library: whatever touches a GPU happens in a worker.
headroom_program(headroom SOURCES main.cpp LIBRARIES headroom_cli)
