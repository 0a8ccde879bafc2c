#pragma once

#include <vector>

#include "bench/measure/tpot/network.hpp"

namespace headroom {

/// The network in plain loops and doubles, one token of one sequence at a time.
class CpuDecoder {
 public:
  using Vector = std::vector<double>;

  /// Copies the weights. `windows` has each layer's, 0 for full attention.
  CpuDecoder(const Network& network, std::vector<int64_t> windows, cudaStream_t stream);

  struct Sequence {
    std::vector<std::vector<Vector>> qkv;  ///< [layer][token]
    std::vector<Vector> logits;            ///< After each token.
  };

  void feed(Sequence& sequence, int token) const;

 private:
  struct Layer {
    Vector attention_gain, qkv, out, mlp_gain, gate_up, down;
  };

  void rotate(Vector& qkv, int64_t position) const;
  [[nodiscard]] Vector attend(const std::vector<Vector>& qkv, int64_t position, int64_t window) const;

  NetworkShape shape_;
  std::vector<int64_t> windows_;
  std::vector<Layer> layers_;
  Vector embedding_, gain_, head_;
};

}  // namespace headroom
