# The CUDA libraries as toolkit:: targets, for this build and for users of the installed package. They are looked up
# one by one, since FindCUDAToolkit misses CUPTI in several layouts. What is missing is in headroom_toolkit_lacks.

if(CMAKE_CUDA_COMPILER)
  set(HEADROOM_NVCC ${CMAKE_CUDA_COMPILER})
else()
  find_program(HEADROOM_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
endif()

function(headroom_import_cuda name library header)
  get_filename_component(root ${HEADROOM_NVCC} REALPATH)
  get_filename_component(root ${root}/../.. ABSOLUTE)
  set(roots ${root} ${root}/extras/CUPTI ${CMAKE_CUDA_COMPILER_TOOLKIT_ROOT})
  find_library(HEADROOM_${name}_LIBRARY ${library} HINTS ${roots} PATH_SUFFIXES lib64 lib)
  find_path(HEADROOM_${name}_INCLUDE ${header} HINTS ${roots} PATH_SUFFIXES include)
  if(NOT HEADROOM_${name}_LIBRARY OR NOT HEADROOM_${name}_INCLUDE)
    set(headroom_toolkit_lacks ${headroom_toolkit_lacks} ${name} PARENT_SCOPE)
  elseif(NOT TARGET toolkit::${name})
    add_library(toolkit::${name} UNKNOWN IMPORTED)
    set_target_properties(toolkit::${name} PROPERTIES IMPORTED_LOCATION ${HEADROOM_${name}_LIBRARY}
      INTERFACE_INCLUDE_DIRECTORIES ${HEADROOM_${name}_INCLUDE} INTERFACE_LINK_LIBRARIES "${ARGN}")
  endif()
endfunction()

set(headroom_toolkit_lacks "")
headroom_import_cuda(cudart cudart_static cuda_runtime_api.h Threads::Threads ${CMAKE_DL_LIBS} rt)
headroom_import_cuda(cublas cublas cublas_v2.h)
headroom_import_cuda(cublas_lt cublasLt cublasLt.h)
headroom_import_cuda(cupti cupti cupti.h)
