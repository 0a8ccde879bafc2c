#pragma once

// What a case runs, and how much work that is, whichever backend runs it.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bench/cases/case.hpp"

namespace headroom {

/// `count` attention calls that are alike, each with tensors of its own.
struct Layers {
  std::string prefix;  ///< Of its workspace regions' names. Empty for a case's first group.
  int64_t count = 1;
  Problem problem;
  bool appends = false;  ///< Each call first writes its new tokens to its cache.
};

/// One call, or for `tpot` every attention layer of the model.
struct Workload {
  Op op = Op::decode;
  std::vector<Layers> groups;

  /// Device bytes of the inputs and outputs, as "kv_cache" and "activations".
  [[nodiscard]] std::map<std::string, int64_t> tensor_bytes() const;
  [[nodiscard]] int64_t total_tensor_bytes() const;
  /// Why the tensors do not fit in `memory_bytes`, if they do not.
  [[nodiscard]] std::optional<std::string> too_large_for(int64_t memory_bytes) const;

  /// The fewest bytes that must move: each visible key and value once, however many beams read it, and Q and
  /// O.
  [[nodiscard]] double unique_bytes() const;
  /// Two multiply-adds for each channel of each visible pair of a query and a key.
  [[nodiscard]] double flops() const;
};

Workload workload_of(const Case& c);

/// Query tokens over the whole batch.
int64_t total_queries(Op op, const Problem& problem);

}  // namespace headroom
