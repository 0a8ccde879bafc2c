#pragma once

#include <string>
#include <vector>

#include "kernels/plan/problem.hpp"

namespace headroom {

/// A model's attention layers that are alike.
struct LayerGroup {
  int64_t count = 0;
  int64_t window = 0;        ///< 0 for full attention.
  int64_t cross_tokens = 0;  ///< Over 0 for cross-attention: the encoder's length.
};

/// As much of a model as attention needs. A bare geometry is a nameless model of one layer.
struct Model {
  std::string name;
  Heads heads;
  int64_t layers = 1;  ///< All of them, with or without attention.
  std::vector<LayerGroup> attention_layers{{.count = 1}};
};

}  // namespace headroom
