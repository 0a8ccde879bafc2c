#pragma once

// What a case runs, and how much work that is, whichever backend runs it.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bench/planning/network_shape.hpp"

namespace headroom {

/// One call, or for `tpot` every attention layer of the model.
struct Workload {
  Op op = Op::decode;
  Phase phase = Phase::decode;  ///< Of the calls in `groups`.
  std::vector<Layers> groups;
  int64_t steps = 0;  ///< For `tpot`: the decode steps that bring the caches to full length.
  std::optional<NetworkShape> network;  ///< At scopes `block` and `model`,
  Problem prompts;                      ///< which start from these.
  std::optional<std::string> unsupported;
  std::vector<std::string> notes;  ///< Where it is not quite what the case asked for.

  [[nodiscard]] bool prefills() const { return network && network->chunk_rows > 0; }

  /// Device bytes of the inputs and outputs, as "kv_cache", "activations", "weights" and "indexer_cache".
  [[nodiscard]] std::map<std::string, int64_t> tensor_bytes() const;
  [[nodiscard]] int64_t total_tensor_bytes() const;
  /// Why the case is skipped on a GPU of `memory_bytes`, whatever the backend, if it is.
  [[nodiscard]] std::optional<std::string> reason_to_skip(int64_t memory_bytes) const;

  /// The least that its calls must move and compute, the weights included.
  [[nodiscard]] double unique_bytes() const;
  [[nodiscard]] double flops() const;
};

/// Starts a failed row's message with its phase, if it has one.
void mention_phase(const Case& c, Row& row);

/// What an answer about a case must say of its model, at any size.
std::vector<std::string> model_notes(const Case& c);

Workload workload_of(const Case& c);

}  // namespace headroom
