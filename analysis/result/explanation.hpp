#pragma once

// What a recording knows beyond its totals: who holds the memory, why the GPU waited, and which attention
// ran.

#include <array>
#include <map>
#include <optional>

#include "profiles/events.hpp"

namespace headroom {

/// The live allocations or tensors that one place in the program made.
struct MemoryOwner {
  int64_t bytes = 0;
  int64_t count = 0;
  CallStack stack;
};

enum class ShortageCause {
  demand,         ///< The tensors and the request are more than the GPU has.
  fragmentation,  ///< There was room, but in pieces.
  limit,          ///< The GPU had room, and the program's own cap on its memory did not.
};
inline constexpr std::array<std::string_view, 3> kShortageCauseNames{"demand", "fragmentation", "limit"};
inline std::string_view to_string(ShortageCause cause) {
  return kShortageCauseNames.at(static_cast<std::size_t>(cause));
}
ShortageCause cause_of(const CacheShortage& shortage);
/// "the cause is demand: ...".
std::string describe(const CacheShortage& shortage);

/// Of the allocations of one size that failed.
struct FailureOrigin {
  CallStack stack;
  std::optional<CacheShortage> shortage;  ///< If PyTorch then raised an error.
};

/// The highest level within each of some equal stretches of the run.
struct MemoryTimeline {
  double seconds_per_sample = 0;
  std::vector<int64_t> allocated_bytes;
  std::vector<int64_t> tensor_bytes;  ///< Empty if tensors were not followed.
};

/// As result files spell them, in the order of HostWork.
inline constexpr std::array<std::string_view, 5> kHostWorkNames{"loading", "allocating", "synchronising",
                                                                "launching", "other"};

struct IdleTime {
  double visit_seconds = 0;                            ///< The mean wall time of a visit.
  std::array<double, kHostWorkNames.size()> shares{};  ///< Of the wall time, by what the host was doing.
  int64_t loading_visits = 0;                          ///< The visits after the first that loaded a module.
  std::optional<int64_t> loading_period;               ///< If those came at equal distances to the end.
};

struct AttentionUse {
  std::string path;   ///< A name from attention_kernels.json, or `kUnfusedPath`.
  int64_t count = 0;  ///< Launches of a fused path's kernels, or calls of the unfused one.
  CallStack stack;    ///< Of the first unfused call.
};
inline constexpr std::string_view kUnfusedPath = "unfused";

struct TracedTensor {
  int64_t bytes = 0;
  uint64_t origin = 0;  ///< A hash of its stack, which is the same in every run of the program.
  std::size_t freed_before =
      SIZE_MAX;  ///< The place in the trace of the first tensor made after it was freed.
};
/// Every tensor of a process, in the order in which they were made.
using TensorTrace = std::vector<TracedTensor>;

struct Explanation {
  std::vector<MemoryOwner> peak_owners;       ///< The largest first.
  std::map<int64_t, FailureOrigin> failures;  ///< By size, as in `failed_allocations`.
  CallStack fault_stack;
  CallStack growth_stack;
  std::string pool;  ///< The framework whose pool the peak is, where its tensors cannot be seen.
  std::optional<MemoryTimeline> timeline;
  std::optional<IdleTime> idle;
  std::vector<AttentionUse> attention;

  // Predictions use these, and files do not keep them.
  /// For each call site, the most that all tensors took just after it had made one.
  std::map<std::string, int64_t> site_peaks;
  TensorTrace tensor_trace;
};

}  // namespace headroom
