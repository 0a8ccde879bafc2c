if(NOT HEADROOM_TESTS)
  return()
endif()

headroom_program(mock_worker SOURCES mock_worker.cpp LIBRARIES headroom_planning)
set_target_properties(mock_worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

headroom_test(command_tests SOURCES cases_test.cpp command_test.cpp LIBRARIES headroom_cli)
add_dependencies(command_tests headroom mock_worker)
target_compile_definitions(command_tests PRIVATE
  HEADROOM_PROGRAM="$<TARGET_FILE:headroom>" MOCK_WORKER="$<TARGET_FILE:mock_worker>"
  EXAMPLES="${PROJECT_SOURCE_DIR}/examples")
