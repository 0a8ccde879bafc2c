#pragma once

#include "bench/cases/config/config_keys.hpp"

namespace headroom {

/// What a config's pattern says of one layer.
enum class LayerRole {
  none,  ///< It has no softmax self-attention.
  full,
  window,
  chunked,
  sparse,
  compressed,  ///< A window, and beside it a compressed cache that is not modelled.
};

/// Every layer of the model in order, from whichever of the many notations the config uses.
std::vector<LayerRole> read_layer_pattern(const ConfigKeys& config);

/// The tokens in the window of a layer that has one. 0 if the config has no window, or turns it off.
int64_t read_window(const ConfigKeys& config);

}  // namespace headroom
