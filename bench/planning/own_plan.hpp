#pragma once

// What a fixture runs and allocates itself, around the attention calls of whichever backend.

#include "bench/planning/prefill.hpp"

namespace headroom {

namespace own_region {
inline constexpr const char* kStagedQueries = "staged_q";
inline constexpr const char* kEntries = "prefix_entries";
inline constexpr const char* kKeys = "decompressed_k";
inline constexpr const char* kValues = "decompressed_v";
inline constexpr const char* kLogSums = "chunk_lse";
inline constexpr const char* kSliceOutput = "slice_output";
inline constexpr const char* kSliceLogSums = "slice_lse";
inline constexpr const char* kLatentOutput = "latent_output";
inline constexpr const char* kIndexInputs = "index_inputs";
inline constexpr const char* kLists = "lists";
}  // namespace own_region

struct OwnPlan {
  struct Indexers {
    std::optional<IndexerPlan> decode;
    std::optional<IndexerPlan> prefill;
  };

  WorkspaceLayout workspace;
  std::vector<Indexers> indexers;  ///< For each of the workload's groups.
};

Planned<OwnPlan> plan_own(const Workload& workload, const GpuLimits& gpu, const Defects& defects);

}  // namespace headroom
