#pragma once

// How the two halves of a mixed batch share a GPU.

#include "kernels/plan/mixed_plan.hpp"

namespace headroom {

struct MixedWork {
  double prefill_flops = 0;
  double decode_bytes = 0;
};

/// The clusters that FMHA keeps for its `claims`, of the `clusters` that the GPU can hold.
int prefill_clusters(const MixedWork& work, int claims, int clusters);

/// How many blocks share the decoders' keys.
OpenShares decode_shares(double decode_bytes, bool is_beside_prefill, int sm_count);

}  // namespace headroom
