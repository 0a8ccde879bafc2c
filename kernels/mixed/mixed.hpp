#pragma once

#include "kernels/kv/kv_cache.hpp"
#include "kernels/plan/mixed_plan.hpp"
#include "kernels/runtime/cublas.hpp"
#include "kernels/runtime/workspace.hpp"

namespace headroom {

/// Once for each workspace, and again after each `schedule_batch`. It is not for capture in a graph.
void prepare_mixed(const MixedPlan& plan, const Workspace& workspace, cudaStream_t stream);

/// The tensors are laid out as FMHA's. Where every request is a decoder, `first_query` may be null.
void run_mixed(const MixedPlan& plan, const AttentionTensors& tensors, const Workspace& workspace,
               const Cublas& cublas, cudaStream_t stream);

}  // namespace headroom
