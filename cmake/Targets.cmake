# The few kinds of target that the parts declare.

set(headroom_worker_ops decode combine fmha tpot mixed)  # Each has a program, headroom-<op>.

# For a file that is nearly all another library's templates: cuDNN's frontend, which needs a GPU to run, or Valijson.
set(headroom_build_quickly -O0 -fno-sanitize=all)

function(headroom_set_flags target)
  target_compile_options(${target} PRIVATE
    $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion
                              -Wno-missing-field-initializers>
    $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict>  # GCC 12 reports overlaps inside std::string
    $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr -Xcompiler=-Wall>)
  set_target_properties(${target} PROPERTIES CUDA_RUNTIME_LIBRARY None)
  if(CMAKE_CUDA_ARCHITECTURES MATCHES "^90a(-real)?$")  # the architecture that the kernels are tuned on
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-Xptxas=--warn-on-spills>)
  endif()
  if(HEADROOM_WERROR)
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-Werror>
                           $<$<COMPILE_LANGUAGE:CUDA>:--Werror=all-warnings>)
  endif()
endfunction()

# Most of the time that a host source file takes goes to the headers of the standard library, so a target's files are
# compiled together. Their private helpers must therefore have different names. A part whose libraries must stay in
# pieces for the linker sets headroom_unity_by_folder.
function(headroom_group_sources target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${HEADROOM_UNITY} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  list(LENGTH sources count)
  if(count EQUAL 1)
    return()
  endif()
  foreach(source ${sources})
    if(headroom_unity_by_folder)
      get_filename_component(folder ${source} DIRECTORY)
    endif()
    string(MAKE_C_IDENTIFIER "in_${folder}" group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# nvcc reads its own headers once for the host and once for each architecture, which takes longer than a small kernel
# does. headroom_join_kernels(<name> <files>...) sets <name> to one source file that includes them all.
function(headroom_join_kernels name)
  set(sources ${ARGN})
  if(HEADROOM_UNITY)
    list(TRANSFORM sources REPLACE ".+" "#include \"${CMAKE_CURRENT_SOURCE_DIR}/\\0\"\n")
    string(JOIN "" text ${sources})
    set(sources ${CMAKE_CURRENT_BINARY_DIR}/${name}.cu)
    file(CONFIGURE OUTPUT ${sources} CONTENT "${text}")
  endif()
  set(${name} ${sources} PARENT_SCOPE)
endfunction()

# A target sees a part's headers only by linking it: each part is exposed through an include folder of its
# own, which holds one link to the part's sources. An include against the layering does not compile.
function(headroom_expose_part target scope)
  file(RELATIVE_PATH part ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  string(REGEX REPLACE "/.*" "" part ${part})
  set(root ${PROJECT_BINARY_DIR}/include/${part})
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${part} ${root}/${part} SYMBOLIC)
  target_include_directories(${target} ${scope} $<BUILD_INTERFACE:${root}>)
endfunction()

# headroom_library(<name> SOURCES ... [PUBLIC <libraries>] [PRIVATE <libraries>])
function(headroom_library name)
  cmake_parse_arguments(arg "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  add_library(${name} STATIC ${arg_SOURCES})
  target_link_libraries(${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  headroom_expose_part(${name} PUBLIC)
  headroom_group_sources(${name})
  headroom_set_flags(${name})
endfunction()

# headroom_program(<name> SOURCES ... LIBRARIES ...)
function(headroom_program name)
  cmake_parse_arguments(arg "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})
  headroom_expose_part(${name} PRIVATE)
  headroom_group_sources(${name})
  headroom_set_flags(${name})
endfunction()

# headroom_test(<name> [GPU [ALONE <filter>]] SOURCES ... LIBRARIES ... [DEFINITIONS ...]). GPU tests carry the CTest
# label `gpu`. Each runs alone, or with ALONE only those that match the filter do.
function(headroom_test name)
  if(NOT HEADROOM_TESTS)
    return()
  endif()
  cmake_parse_arguments(arg "GPU" "ALONE" "SOURCES;LIBRARIES;DEFINITIONS" ${ARGN})
  headroom_program(${name} SOURCES ${arg_SOURCES} LIBRARIES ${arg_LIBRARIES} GTest::gtest_main)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_compile_options(${name} PRIVATE $<$<AND:$<COMPILE_LANGUAGE:CXX>,$<CONFIG:Release>>:-O0>)  # built sooner
  target_compile_definitions(${name} PRIVATE ${arg_DEFINITIONS})
  if(arg_GPU AND CMAKE_CXX_FLAGS MATCHES -fsanitize)
    # A sanitized build is tested with its GPUs hidden. Most of these tests then skip, so they share one process.
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES TIMEOUT 300 LABELS gpu)
    return()
  endif()
  set(discover ${name} DISCOVERY_MODE PRE_TEST)
  if(arg_ALONE)
    gtest_discover_tests(${discover} TEST_FILTER -${arg_ALONE} PROPERTIES TIMEOUT 300 LABELS gpu)
    list(APPEND discover TEST_FILTER ${arg_ALONE})
  endif()
  if(arg_GPU)
    set(properties LABELS gpu RUN_SERIAL ON)
  endif()
  gtest_discover_tests(${discover} PROPERTIES TIMEOUT 300 ${properties})
endfunction()

# headroom_embed(<target> <function> <files>...) compiles text files into the target. It defines
# `std::span<const EmbeddedFile> headroom::<function>()`, in the order given.
function(headroom_embed target function)
  set(entries "")
  foreach(path ${ARGN})
    file(READ ${path} text)
    get_filename_component(stem ${path} NAME_WLE)
    string(APPEND entries "      {\"${stem}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  configure_file(${PROJECT_SOURCE_DIR}/cmake/embedded.cpp.in ${function}.cpp @ONLY)
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp)
endfunction()
