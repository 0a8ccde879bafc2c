# What the wheel holds beside the Python files: the commands in headroom_gpu/bin, and their libraries in headroom_gpu/lib.

# The CUDA libraries are looked for in NVIDIA's wheels first, which PyTorch uses too, and then in the toolkit.
function(headroom_add_to_wheel target folder)
  file(RELATIVE_PATH packages /headroom_gpu/${folder} /)
  set(paths $ORIGIN/${packages}headroom_gpu/lib)
  foreach(wheel cu13 cublas cuda_cupti cuda_nvrtc cudnn)
    list(APPEND paths $ORIGIN/${packages}nvidia/${wheel}/lib)
  endforeach()
  set_target_properties(${target} PROPERTIES INSTALL_RPATH "${paths}")
  install(TARGETS ${target} DESTINATION headroom_gpu/${folder} COMPONENT wheel)
endfunction()

# A library that the build took from the system travels too, since the machine that installs the wheel may lack it.
function(headroom_carry_in_wheel library)
  get_target_property(type ${library} TYPE)
  if(type STREQUAL SHARED_LIBRARY)
    install(FILES $<TARGET_FILE:${library}> RENAME $<TARGET_SONAME_FILE_NAME:${library}>
            DESTINATION headroom_gpu/lib COMPONENT wheel)
  endif()
endfunction()

headroom_add_to_wheel(headroom bin)
headroom_carry_in_wheel(fmt::fmt)
if(HEADROOM_CUDA)
  foreach(op ${headroom_worker_ops})
    headroom_add_to_wheel(headroom-${op} bin)
  endforeach()
  headroom_add_to_wheel(headroom-inject lib)
  headroom_add_to_wheel(_native "")
  headroom_carry_in_wheel(benchmark::benchmark)
endif()
