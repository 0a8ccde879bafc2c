headroom_library(headroom_plan
  SOURCES plan/arithmetic.cpp plan/decode_choice.cpp plan/decode_plan.cpp plan/even_split.cpp plan/features.cpp
          plan/fmha_plan.cpp plan/indexer_plan.cpp plan/kernel_table.cpp plan/mixed_plan.cpp plan/mixed_policy.cpp
          plan/prefill_order.cpp plan/problem.cpp plan/split_policy.cpp plan/tensor_sizes.cpp plan/text.cpp plan/workspace_layout.cpp
  PUBLIC fmt::fmt)
headroom_test(plan_test SOURCES tests/mixed_plan_test.cpp tests/plan_test.cpp LIBRARIES headroom_plan)

if(HEADROOM_CUDA)
  # A declaration of dynamic shared memory, and its alignment, reach every kernel of a unit. So the files that have one
  # are apart from the rest, and thin_projection.cu, which aligns it further, is alone.
  headroom_join_kernels(static_memory_kernels
    combine/combine_streaming.cu fmha/unfused.cu kv/append.cu kv/quantise_fp8.cu mixed/slots.cu model/latent_ops.cu
    model/layer_ops.cu)
  headroom_join_kernels(dynamic_memory_kernels
    combine/combine_counter.cu combine/combine_shared.cu indexer/indexer.cu kv/quantise_kvarn.cu model/token_choice.cu)
  headroom_library(headroom_kernels
    SOURCES runtime/buffer.cpp runtime/cublas.cpp runtime/cuda_error.cpp runtime/device.cpp runtime/launcher.cpp
            runtime/projector.cpp runtime/row_map.cpp runtime/stream.cpp
            decode/decode.cpp decode/decode_fp8.cu decode/decode_kvarn.cu decode/decode_narrow.cu
            decode/decode_skip.cu decode/decode_split.cu
            fmha/fmha.cpp fmha/fmha_portable.cu latent/latent_portable.cu mixed/mixed.cpp model/thin_projection.cu
            ${static_memory_kernels} ${dynamic_memory_kernels}
    PUBLIC headroom_plan toolkit::cudart
    PRIVATE toolkit::cublas toolkit::cublas_lt)

  # wgmma exists on sm_90a alone, and the planner chooses it on any Hopper card, whatever else was built for.
  add_library(headroom_hopper OBJECT decode/hopper/decode_hopper.cu fmha/hopper/fmha_hopper.cu
                                     fmha/hopper/transpose_values.cu latent/hopper/latent_hopper.cu)
  target_link_libraries(headroom_hopper PRIVATE headroom_plan toolkit::cudart)
  set_target_properties(headroom_hopper PROPERTIES CUDA_ARCHITECTURES 90a-real)
  headroom_set_flags(headroom_hopper)
  target_sources(headroom_kernels PRIVATE $<TARGET_OBJECTS:headroom_hopper>)

  headroom_join_kernels(reference_kernels
    reference/dequantise.cu reference/fp8_inputs.cu reference/inspect.cu reference/plain_attention.cu
    reference/random_fill.cu reference/seeded_index.cu reference/seeded_lists.cu reference/skip_rule.cu
    reference/sparse_pattern.cu)
  headroom_library(headroom_reference
    SOURCES reference/batch_tables.cpp reference/guarded_workspace.cpp reference/index_check.cpp
            reference/reference.cpp reference/seeded_tensors.cpp reference/skip_walk.cpp ${reference_kernels}
    PUBLIC headroom_kernels)

  headroom_test(kernels_gpu_test GPU ALONE *Large.*
    SOURCES tests/decode_test.cpp tests/fmha_test.cpp tests/kvarn_test.cpp tests/late_copy.cu
            tests/latent_test.cpp tests/mixed_test.cpp tests/sparse_test.cpp
            tests/reference_test.cpp tests/skip_test.cpp tests/small_test.cpp tests/thin_projection_test.cpp
    LIBRARIES headroom_reference)
endif()
