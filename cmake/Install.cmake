# `cmake --install`, the CMake package and `cpack`. The layout is fixed, and may be moved as a whole: `headroom` finds
# its workers beside it, and the injection library in ../lib.

include(CMakePackageConfigHelpers)
include(InstallDocs)
set(package_folder lib/cmake/headroom)

# headroom_export(<export set> <name>...) installs each headroom_<name> as headroom::<name>.
function(headroom_export set)
  foreach(name ${ARGN})
    add_library(headroom::${name} ALIAS headroom_${name})
    set_target_properties(headroom_${name} PROPERTIES EXPORT_NAME ${name})
    if(NOT name STREQUAL "plugin")
      target_compile_features(headroom_${name} INTERFACE cxx_std_20)
      target_include_directories(headroom_${name} INTERFACE $<INSTALL_INTERFACE:include/headroom>)
    endif()
    install(TARGETS headroom_${name} EXPORT ${set} ARCHIVE DESTINATION lib)
  endforeach()
  install(EXPORT ${set} NAMESPACE headroom:: DESTINATION ${package_folder})
endfunction()

add_library(headroom_plugin INTERFACE)
target_include_directories(headroom_plugin INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/bench/plugin> $<INSTALL_INTERFACE:include>)
headroom_export(headroom-plugin plugin)
headroom_export(headroom-host plan profiles)
install(TARGETS headroom RUNTIME DESTINATION bin)
if(HEADROOM_CUDA)
  headroom_export(headroom-cuda kernels reference recorder)
  list(TRANSFORM headroom_worker_ops PREPEND headroom- OUTPUT_VARIABLE workers)
  install(TARGETS ${workers} headroom-inject RUNTIME DESTINATION bin LIBRARY DESTINATION lib)
endif()

install(DIRECTORY kernels profiles DESTINATION include/headroom FILES_MATCHING PATTERN *.hpp PATTERN *.cuh
        REGEX "/(tests|gpus|inject)$" EXCLUDE)
headroom_install_linked(bench/plugin/headroom_plugin.h include)
headroom_install_linked(analysis/result/result.schema.json share/headroom)
headroom_install_linked(scripts/shard.sbatch share/headroom)
headroom_install_docs()

set(version_file ${PROJECT_BINARY_DIR}/headroom-config-version.cmake)
write_basic_package_version_file(${version_file} COMPATIBILITY SameMinorVersion)
install(FILES cmake/headroom-config.cmake cmake/Toolkit.cmake ${version_file} DESTINATION ${package_folder})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  find_program(HEADROOM_DPKG_SHLIBDEPS dpkg-shlibdeps)
  if(HEADROOM_DPKG_SHLIBDEPS)
    list(APPEND CPACK_GENERATOR DEB)
  endif()
  set(CPACK_PACKAGE_FILE_NAME headroom-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_PACKAGE_CONTACT "The Headroom maintainers" CACHE STRING "The packages' maintainer")
  set(CPACK_PACKAGE_DESCRIPTION "Times attention kernels, and says how far each is from the limits of a GPU.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS libfmt-dev)
  include(CPack)
endif()
