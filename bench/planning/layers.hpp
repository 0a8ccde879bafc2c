#pragma once

#include <optional>
#include <string>

#include "bench/cases/model.hpp"

namespace headroom {

/// `count` attention calls that are alike, each with tensors of its own.
struct Layers {
  std::string prefix;  ///< Of the names of its prepared regions. Each of a case's groups has its own.
  int64_t count = 1;
  Problem problem;
  bool appends = false;   ///< Each call first writes its new tokens to its cache.
  int64_t borrowers = 0;  ///< Further calls, each over the tensors of the last of those.
  std::optional<Compression> compression;
  Indexer indexer;
  int64_t indexers = 0;  ///< How many of the layers have one. Without any, lists are seeded.

  [[nodiscard]] int64_t calls() const { return count + borrowers; }
  /// The indexers are spread evenly, from the first layer.
  [[nodiscard]] bool has_indexer(int64_t layer) const { return layer * indexers % count < indexers; }
  /// Whether prefill turns the entries back into heads.
  [[nodiscard]] bool decompresses() const { return compression && problem.top_k == 0; }
  /// The key size of such a head, which is also that of a query before it is absorbed.
  [[nodiscard]] int64_t plain_key_size() const {
    return compression->plain_channels + problem.key_size() - problem.value_size();
  }
};

}  // namespace headroom
