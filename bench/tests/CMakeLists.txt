if(NOT HEADROOM_TESTS)
  return()
endif()

headroom_program(mock_worker SOURCES mock_worker.cpp LIBRARIES headroom_planning)
headroom_program(mock_program SOURCES mock_program.cpp LIBRARIES headroom_profiles Threads::Threads)
add_library(mock_driver MODULE mock_driver.cpp)
set_target_properties(mock_worker mock_program mock_driver PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

headroom_test(command_tests
  SOURCES cases_test.cpp cluster_test.cpp command_test.cpp files_test.cpp find_test.cpp record_test.cpp
  LIBRARIES headroom_cli headroom_schema_check)
add_dependencies(command_tests headroom mock_driver mock_program mock_worker)
target_compile_definitions(command_tests PRIVATE
  HEADROOM_PROGRAM="$<TARGET_FILE:headroom>" MOCK_WORKER="$<TARGET_FILE:mock_worker>"
  MOCK_PROGRAM="$<TARGET_FILE:mock_program>" MOCK_DRIVER="$<TARGET_FILE:mock_driver>"
  EXAMPLES="${PROJECT_SOURCE_DIR}/examples")

if(HEADROOM_CUDA)
  headroom_program(cuda_program SOURCES cuda_program.cu LIBRARIES toolkit::cudart)
  set_target_properties(cuda_program PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  headroom_test(injection_gpu_test GPU SOURCES injection_test.cpp LIBRARIES headroom_cli headroom_kernels)
  add_dependencies(injection_gpu_test cuda_program headroom-inject)

  add_library(faulty MODULE faulty_plugin.cu)
  target_include_directories(faulty PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(faulty PRIVATE headroom_plugin toolkit::cudart)
  set_target_properties(faulty PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  headroom_set_flags(faulty)
  headroom_test(plugin_gpu_test GPU SOURCES plugin_test.cpp LIBRARIES headroom_cli headroom_kernels)
  add_dependencies(plugin_gpu_test faulty headroom headroom-decode headroom-fmha headroom-tpot)
endif()
