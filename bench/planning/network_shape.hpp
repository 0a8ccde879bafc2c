#pragma once

#include <optional>
#include <string>

#include "bench/cases/case.hpp"

namespace headroom {

/// The channels of one token in a layer: its queries, all that is projected for it, and attention's output.
inline int64_t query_width(const Problem& layer) { return layer.heads.q * layer.key_size(); }
int64_t projected_width(const Problem& layer);
inline int64_t attended_width(const Problem& layer) { return layer.heads.q * layer.value_size(); }

/// The sizes of what surrounds attention at scopes `block` and `model`.
struct NetworkShape {
  /// `prompts` is the case's own problem.
  NetworkShape(const Case& c, const Problem& prompts);

  DType dtype;
  bool whole;  ///< Scope `model`. At `block`, `mlp` and `vocabulary` are 0.
  int64_t hidden;
  int64_t mlp;  ///< These two are one tensor-parallel rank's share.
  int64_t vocabulary;
  int64_t beams;
  int64_t step_rows;             ///< Tokens in one decode step.
  int64_t chunk_rows;            ///< In one pass of prefill; 0 if the caches are filled directly.
  int64_t most_query_width = 0;  ///< These three are the largest in any layer.
  int64_t most_projected_width = 0;
  int64_t most_attended_width = 0;

  [[nodiscard]] int64_t most_rows() const { return std::max(step_rows, chunk_rows); }

  /// Weights of one layer, and of the output head with its norm. The embedding table is apart from both.
  [[nodiscard]] int64_t layer_weights(const Problem& layer) const;
  [[nodiscard]] int64_t head_weights() const { return whole ? (vocabulary + 1) * hidden : 0; }
  [[nodiscard]] int64_t activation_bytes() const;
};

/// Why this case's model cannot run at its scope, if it cannot.
std::optional<std::string> unsupported_network(const Case& c);

/// What a `tpot` case's time covers, and what it leaves out.
std::string scope_note(const Case& c);

}  // namespace headroom
