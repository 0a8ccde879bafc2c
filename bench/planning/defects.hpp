#pragma once

// The faults of docs/upstream-cases.md and docs/latent.md. Each is a small change to a plan or to a planner's
// inputs; the kernels and planners hold no trace of them.

#include <algorithm>
#include <array>
#include <set>
#include <string_view>

namespace headroom {

enum class Defect {
  combine_no_opt_in,
  counter_ignores_beams,
  fmha_probe_miss,
  fmha_probe_subset,
  latent_prefix_unchunked,
  indexer_unchunked
};

using Defects = std::set<Defect>;

struct DefectInfo {
  Defect defect;
  std::string_view name;
  std::string_view summary;
};

inline constexpr std::array kDefects{
    DefectInfo{Defect::combine_no_opt_in, "combine-no-opt-in",
               "the shared-memory combine never opts in to more than 48 KiB"},
    DefectInfo{Defect::counter_ignores_beams, "counter-ignores-beams",
               "the counter buffer is sized for one beam a request"},
    DefectInfo{Defect::fmha_probe_miss, "fmha-probe-miss",
               "the probe misses the fused bf16 causal kernels of head sizes 128 and 256"},
    DefectInfo{Defect::fmha_probe_subset, "fmha-probe-subset",
               "the full-mask kernels are gone, and the probe takes a causal one for them"},
    DefectInfo{Defect::latent_prefix_unchunked, "latent-prefix-unchunked",
               "latent prefill decompresses the whole cached prefix at once"},
    DefectInfo{Defect::indexer_unchunked, "indexer-unchunked",
               "the indexer keeps the scores of all its queries at once"},
};

inline const char* to_string(Defect defect) {
  return std::ranges::find(kDefects, defect, &DefectInfo::defect)->name.data();
}

}  // namespace headroom
