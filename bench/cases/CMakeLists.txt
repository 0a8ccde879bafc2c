headroom_library(headroom_cases
  SOURCES axes.cpp backends.cpp build_info.cpp case.cpp command_line.cpp csv_cells.cpp digests.cpp gpu_file.cpp
          model.cpp request_notation.cpp request_trace.cpp selection.cpp shard.cpp size_range.cpp step_scheduler.cpp
          suite.cpp sweep.cpp worker_protocol.cpp
          config/config_keys.cpp config/config_path.cpp config/config_tables.cpp config/layer_calls.cpp
          config/layer_pattern.cpp config/model_config.cpp config/unread_keys.cpp
  PUBLIC headroom_analysis
  PRIVATE CLI11::CLI11 fccp::headers)

file(GLOB models CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/bench/models/*.json)
file(GLOB suites CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/bench/suites/*.json)
headroom_embed(headroom_cases model_files ${models})
headroom_embed(headroom_cases config_table_files
  ${CMAKE_CURRENT_SOURCE_DIR}/config/model_types.json ${CMAKE_CURRENT_SOURCE_DIR}/config/other_keys.json)
headroom_embed(headroom_cases suite_files ${suites})

if(HEADROOM_CUDA)
  list(JOIN CMAKE_CUDA_ARCHITECTURES "," architectures)
endif()
set(stamp ${CMAKE_CURRENT_BINARY_DIR}/build_stamp.hpp)
add_custom_target(headroom_build_stamp BYPRODUCTS ${stamp} VERBATIM
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DOUTPUT=${stamp} -DVERSION=${PROJECT_VERSION}
          -DBUILD_TYPE=$<CONFIG> -DARCHITECTURES=${architectures} -P ${CMAKE_CURRENT_SOURCE_DIR}/build_stamp.cmake
  COMMENT "Reading the git state")
add_dependencies(headroom_cases headroom_build_stamp)
target_include_directories(headroom_cases PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
