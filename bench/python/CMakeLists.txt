# The headroom_gpu package. A build has it in lib/python, where `headroom` finds it. pyproject.toml makes the wheel.

set(package ${PROJECT_BINARY_DIR}/lib/python/headroom_gpu)
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/headroom_gpu
     headroom_gpu/*.py headroom_gpu/*.pyi headroom_gpu/py.typed)
foreach(module ${modules})
  configure_file(headroom_gpu/${module} ${package}/${module} COPYONLY)
endforeach()
install(DIRECTORY ${package} DESTINATION lib/python PATTERN __pycache__ EXCLUDE PATTERN *.so EXCLUDE)

find_package(Python 3.10 QUIET COMPONENTS Interpreter OPTIONAL_COMPONENTS Development.Module ${SKBUILD_SABI_COMPONENT})
if(HEADROOM_CUDA AND Python_Development.Module_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(nanobind CONFIG QUIET)
endif()

if(nanobind_FOUND)
  if(SKBUILD_SABI_COMPONENT)
    set(stable_abi STABLE_ABI)
  endif()
  nanobind_add_module(_native ${stable_abi} NB_SUPPRESS_WARNINGS NOMINSIZE
                      native/descriptions.cpp native/module.cpp native/python_backend.cpp)
  target_link_libraries(_native PRIVATE headroom_measure)
  target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL)  # PyTorch has its own {fmt} and CUDA runtime.
  set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
  get_target_property(nanobind_library _native LINK_LIBRARIES)  # Its name depends on the options above.
  list(FILTER nanobind_library INCLUDE REGEX ^nanobind)
  set_target_properties(${nanobind_library} PROPERTIES UNITY_BUILD ${HEADROOM_UNITY} UNITY_BUILD_BATCH_SIZE 0)
  headroom_group_sources(_native)
  headroom_set_flags(_native)
  install(TARGETS _native LIBRARY DESTINATION lib/python/headroom_gpu)
elseif(HEADROOM_CUDA AND SKBUILD)
  message(FATAL_ERROR "The wheel's extension needs Python's headers, such as Debian's python3-dev")
elseif(HEADROOM_CUDA)
  message(STATUS "Python backends are left out: they need Python's headers and `pip install nanobind`")
endif()

if(NOT HEADROOM_TESTS OR NOT Python_FOUND)
  return()
endif()

function(add_python_test name selection)
  add_test(NAME Python.${name} COMMAND ${Python_EXECUTABLE} run_tests.py ${selection}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/tests)
  set_tests_properties(Python.${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300 ENVIRONMENT PYTHONDONTWRITEBYTECODE=1
                       ENVIRONMENT_MODIFICATION PYTHONPATH=path_list_prepend:${PROJECT_BINARY_DIR}/lib/python ${ARGN})
endfunction()

add_python_test(without_gpu test_without_gpu.py)

# A test on the GPU spends most of its time importing PyTorch, so a few run at once, and they start first.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS tests/test_on_gpu.py)
file(READ tests/test_on_gpu.py source)
string(REGEX MATCHALL "\ndef test_[a-z0-9_]+" definitions "${source}")
foreach(definition ${definitions})
  string(REPLACE "\ndef test_" "" name ${definition})
  add_python_test(${name} test_on_gpu.py::test_${name} LABELS gpu PROCESSORS 2 COST 100)
endforeach()
set_tests_properties(Python.the_fixture_fails_saves_and_compares PROPERTIES RUN_SERIAL ON COST 0)  # It compares times.
