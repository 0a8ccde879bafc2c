#pragma once

#include <vector>

#include "bench/measure/tpot/network.hpp"

namespace headroom {

/// The network in plain loops and doubles, one token of one sequence at a time.
class CpuDecoder {
 public:
  using Vector = std::vector<double>;

  /// Copies the weights. `calls` has each layer's sizes and window.
  CpuDecoder(const Network& network, std::vector<Problem> calls, cudaStream_t stream);

  struct Sequence {
    std::vector<std::vector<Vector>> qkv;  ///< [layer][token]
    std::vector<Vector> logits;            ///< After each token.
  };

  void feed(Sequence& sequence, int token) const;

 private:
  struct Layer {
    Vector attention_gain, qkv, out, mlp_gain, gate_up, down;
  };

  static void rotate(const Heads& heads, Vector& qkv, int64_t position);
  static Vector attend(const Problem& call, const std::vector<Vector>& qkv, int64_t position);

  NetworkShape shape_;
  std::vector<Problem> calls_;
  std::vector<Layer> layers_;
  Vector embedding_, gain_, head_;
};

}  // namespace headroom
