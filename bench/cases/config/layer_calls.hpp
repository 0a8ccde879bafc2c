#pragma once

#include "bench/cases/config/layer_pattern.hpp"
#include "kernels/plan/problem.hpp"

namespace headroom {

/// What a model fixes about one layer's attention.
struct LayerCalls {
  Problem decode;
  std::optional<Problem> prefill;  ///< Where it differs, as it does in latent attention.

  bool operator==(const LayerCalls&) const = default;
};

/// The heads, the scores and the visible keys of a layer, from the keys as that layer sees them.
LayerCalls read_layer_calls(const ConfigKeys& layer, LayerRole role);

/// The width of the residual stream, if the config gives it.
std::optional<int64_t> read_hidden_size(const ConfigKeys& config);

}  // namespace headroom
