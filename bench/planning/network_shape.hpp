#pragma once

#include <optional>
#include <string>

#include "bench/cases/case.hpp"

namespace headroom {

/// The sizes of what surrounds attention at scopes `block` and `model`.
struct NetworkShape {
  /// `prompts` is the case's own problem.
  NetworkShape(const Case& c, const Problem& prompts);

  Heads heads;
  DType dtype;
  bool whole;  ///< Scope `model`. At `block`, `mlp` and `vocabulary` are 0.
  int64_t hidden;
  int64_t mlp;
  int64_t vocabulary;
  int64_t beams;
  int64_t step_rows;   ///< Tokens in one decode step.
  int64_t chunk_rows;  ///< In one pass of prefill; 0 if the caches are filled directly.

  [[nodiscard]] int64_t most_rows() const { return std::max(step_rows, chunk_rows); }
  [[nodiscard]] int64_t q_width() const { return heads.q * heads.size; }
  /// Cross-attention's keys and values are the encoder's work.
  [[nodiscard]] int64_t projected_width(Attention attention) const {
    return q_width() + (attention == Attention::self ? 2 * heads.kv * heads.size : 0);
  }

  /// Weights of one layer, and of the output head with its norm. The embedding table is apart from both.
  [[nodiscard]] int64_t layer_weights(Attention attention) const;
  [[nodiscard]] int64_t head_weights() const { return whole ? (vocabulary + 1) * hidden : 0; }
  [[nodiscard]] int64_t activation_bytes() const;
};

/// Why this case's model cannot run at its scope, if it cannot.
std::optional<std::string> unsupported_network(const Case& c);

/// What a `tpot` case's time covers, and what it leaves out.
std::string scope_note(const Case& c);

}  // namespace headroom
