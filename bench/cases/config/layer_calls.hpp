#pragma once

#include "bench/cases/config/layer_pattern.hpp"
#include "bench/cases/model.hpp"

namespace headroom {

/// What a model fixes about one layer's attention.
struct LayerCalls {
  Problem decode;
  std::optional<Problem> prefill;  ///< Where it differs, as it does in latent attention.
  std::optional<Compression> compression;
  Indexer indexer;  ///< It has no heads where the config has none that is modelled.

  bool operator==(const LayerCalls&) const = default;
};

/// The heads, the scores and the visible keys of a layer, from the keys as that layer sees them.
LayerCalls read_layer_calls(const ConfigKeys& layer, LayerRole role);

/// Whether sparse layer `number` runs its indexer, and does not reuse an earlier layer's lists.
bool makes_own_lists(const ConfigKeys& config, int64_t number);

/// The width of the residual stream, if the config gives it.
std::optional<int64_t> read_hidden_size(const ConfigKeys& config);

}  // namespace headroom
