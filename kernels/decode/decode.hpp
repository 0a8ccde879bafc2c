#pragma once

#include "kernels/kv/kv_cache.hpp"
#include "kernels/plan/decode_plan.hpp"
#include "kernels/runtime/workspace.hpp"

namespace headroom {

/// Readies a workspace for a plan: zeroes its counters, uploads its schedule, and for a lone combine leaves
/// the partials. Call it once, outside any graph capture.
void prepare_decode(const DecodePlan& plan, const AttentionTensors& tensors, const Workspace& workspace,
                    cudaStream_t stream);

/// Enqueues the plan's steps. It may be captured, and replayed any number of times. The kernel before it may
/// write any tensor or table, but not the workspace's schedule, which is read while that one runs.
void run_decode(const DecodePlan& plan, const AttentionTensors& tensors, const Workspace& workspace,
                cudaStream_t stream);

}  // namespace headroom
