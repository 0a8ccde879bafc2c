#pragma once

#include <optional>
#include <span>
#include <string>

#include "bench/cases/case.hpp"
#include "bench/planning/layers.hpp"

namespace headroom {

// The channels of one token in a layer.

/// Its queries as they are projected.
int64_t query_width(const Layers& layers);
/// What the layer's first projection gives: Q, K and V, or in a latent layer the entry alone.
int64_t projected_width(const Layers& layers);
/// What its last projection takes.
int64_t attended_width(const Layers& layers);
/// What its queries and its indexer's inputs are projected from.
int64_t query_source_width(const Layers& layers, int64_t hidden);

/// The sizes of what surrounds attention at scopes `block` and `model`.
struct NetworkShape {
  /// `prompts` is the case's own problem.
  NetworkShape(const Case& c, const Problem& prompts);
  void make_room_for(const Layers& layers);

  DType dtype;
  bool whole;  ///< Scope `model`. At `block`, `mlp` and `vocabulary` are 0.
  int64_t hidden;
  int64_t mlp;  ///< These two are one tensor-parallel rank's share.
  int64_t vocabulary;
  int64_t beams;
  int64_t step_rows;                 ///< Tokens in one decode step.
  int64_t chunk_rows;                ///< In one pass of prefill; 0 if the caches are filled directly.
  int64_t most_projected_width = 0;  ///< These are the largest in any layer.
  int64_t most_attended_width = 0;
  int64_t most_query_rank = 0;  ///< These two are a latent layer's.
  int64_t most_latent_query_width = 0;

  [[nodiscard]] int64_t most_rows() const { return std::max(step_rows, chunk_rows); }

  /// Weights of a group of layers, and of the output head with its norm. The embedding table is apart from
  /// both.
  [[nodiscard]] int64_t weights_of(const Layers& layers) const;
  [[nodiscard]] int64_t head_weights() const { return whole ? (vocabulary + 1) * hidden : 0; }
  [[nodiscard]] int64_t activation_bytes() const;
};

/// Why this case's model cannot run at its scope, if it cannot.
std::optional<std::string> unsupported_network(const Case& c, std::span<const Layers> groups);

/// What a `tpot` case's time covers, and what it leaves out.
std::string scope_note(const Case& c);

}  // namespace headroom
