#pragma once

#include "kernels/kv/kv_cache.hpp"
#include "kernels/plan/fmha_plan.hpp"
#include "kernels/runtime/cublas.hpp"
#include "kernels/runtime/workspace.hpp"

namespace headroom {

/// Readies a workspace for a plan. Call it once, outside any graph capture.
void prepare_fmha(const FmhaPlan& plan, const Workspace& workspace, cudaStream_t stream);

/// Enqueues the plan's steps. It may be captured. Only the unfused path uses `cublas`.
void run_fmha(const FmhaPlan& plan, const AttentionTensors& tensors, const Workspace& workspace,
              const Cublas& cublas, cudaStream_t stream);

}  // namespace headroom
