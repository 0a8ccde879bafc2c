if(NOT HEADROOM_TESTS)
  return()
endif()

headroom_program(mock_worker SOURCES mock_worker.cpp LIBRARIES headroom_planning)
headroom_program(mock_program SOURCES mock_program.cpp LIBRARIES headroom_origins Threads::Threads)
add_library(mock_driver MODULE mock_driver.cpp)
add_library(mock_python MODULE mock_python.cpp)
add_library(mock_hooks MODULE mock_hooks.cpp)
target_link_libraries(mock_hooks PRIVATE headroom_origins)
foreach(version known unknown)
  add_library(mock_torch_${version} MODULE mock_torch.cpp)
  set_target_properties(mock_torch_${version} PROPERTIES OUTPUT_NAME c10_cuda
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/torch_${version})
endforeach()
target_link_options(mock_torch_known PRIVATE LINKER:-z,relro,-z,now)  # Its imports are then read-only.
target_compile_definitions(mock_torch_unknown PRIVATE UNKNOWN_VERSION)
set_target_properties(mock_worker mock_program mock_driver mock_hooks mock_python PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

headroom_test(command_tests
  SOURCES bisect_test.cpp cases_test.cpp cluster_test.cpp command_test.cpp edges_test.cpp files_test.cpp find_test.cpp
          model_config_test.cpp record_test.cpp stacks_test.cpp workload_test.cpp
          manual_test.cpp released_test.cpp setup_test.cpp
  LIBRARIES headroom_cli headroom_schema_check)
add_dependencies(command_tests headroom mock_driver mock_hooks mock_program mock_python mock_torch_known
                 mock_torch_unknown mock_worker)
get_property(source_options GLOBAL PROPERTY HEADROOM_SOURCE_OPTIONS)
target_compile_definitions(command_tests PRIVATE
  HEADROOM_PROGRAM="$<TARGET_FILE:headroom>" MOCK_WORKER="$<TARGET_FILE:mock_worker>"
  MOCK_PROGRAM="$<TARGET_FILE:mock_program>" MOCK_DRIVER="$<TARGET_FILE:mock_driver>"
  MOCK_HOOKS="$<TARGET_FILE:mock_hooks>" MOCK_TORCH="$<TARGET_FILE:mock_torch_known>"
  MOCK_UNKNOWN_TORCH="$<TARGET_FILE:mock_torch_unknown>" MOCK_UNKNOWN_PYTHON="$<TARGET_FILE:mock_python>"
  RELEASED="${CMAKE_CURRENT_SOURCE_DIR}/released" EXAMPLES="${PROJECT_SOURCE_DIR}/examples"
  SOURCE_ROOT="${PROJECT_SOURCE_DIR}" CMAKE_PROGRAM="${CMAKE_COMMAND}" SOURCE_OPTIONS="${source_options}")

if(HEADROOM_CUDA)
  headroom_program(cuda_program SOURCES cuda_program.cu LIBRARIES toolkit::cudart)
  headroom_program(cuda_mistakes SOURCES cuda_mistakes.cu LIBRARIES toolkit::cudart)
  headroom_program(cuda_mistakes_without_image SOURCES cuda_mistakes.cu LIBRARIES toolkit::cudart)
  headroom_program(speed_shapes SOURCES speed_shapes.cu LIBRARIES toolkit::cudart)
  set(programs cuda_program cuda_mistakes cuda_mistakes_without_image speed_shapes)
  set_target_properties(${programs} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests
                        LINKER_LANGUAGE CXX  # with any sanitizer that the injected library has
                        CUDA_ARCHITECTURES 80-virtual)  # PTX, for whichever GPU runs the tests
  set_target_properties(cuda_mistakes_without_image PROPERTIES CUDA_ARCHITECTURES 75-real)  # for none of them
  headroom_test(injection_gpu_test GPU ALONE *ThePeakFollows*:*TheDriversOwn*
    SOURCES injection_test.cpp LIBRARIES headroom_cli headroom_kernels)
  add_dependencies(injection_gpu_test ${programs} headroom-inject)

  foreach(plugin faulty cheating)
    add_library(${plugin} MODULE ${plugin}_plugin.cu)
    target_include_directories(${plugin} PRIVATE ${PROJECT_SOURCE_DIR})
    target_link_libraries(${plugin} PRIVATE headroom_plugin toolkit::cudart)
    set_target_properties(${plugin} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests
                          CUDA_ARCHITECTURES 80-virtual)
    headroom_set_flags(${plugin})
  endforeach()
  headroom_test(plugin_gpu_test GPU ALONE *EachFault*:*Cheating:*IsCharged*
    SOURCES plugin_test.cpp LIBRARIES headroom_cli headroom_kernels)
  add_dependencies(plugin_gpu_test faulty cheating headroom headroom_workers)
endif()
