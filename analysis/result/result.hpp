#pragma once

// A result file in memory. docs/results.md describes its JSON. Whatever was not measured is an empty
// optional here and is left out there: missing is never written as zero.

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "analysis/result/explanation.hpp"
#include "analysis/result/replay.hpp"
#include "kernels/plan/gpu_limits.hpp"
#include "profiles/profile.hpp"

namespace headroom {

inline constexpr int kResultFormat = 1;

enum class Mode { measured, planned, recorded };

enum class Status {
  ok,
  skipped,  ///< Unsupported, or the inputs alone do not fit the card. Not a failure.
  launch_failed,
  workspace_too_small,
  out_of_memory,
  wrong_result,
  plan_mismatch,
  crashed,
  timed_out,
  failed,  ///< Any other failure: a recorded command's exit code, or an error in another tool's file.
};

/// As result files spell them, in the order of the enumerators.
inline constexpr std::array<std::string_view, 3> kModeNames{"measured", "planned", "recorded"};
inline constexpr std::array<std::string_view, 10> kStatusNames{
    "ok",           "skipped",       "launch_failed", "workspace_too_small", "out_of_memory",
    "wrong_result", "plan_mismatch", "crashed",       "timed_out",           "failed"};

const char* to_string(Mode mode);
const char* to_string(Status status);

/// The parts of a case that prefills and then generates.
enum class ServingPhase { prefill, first_step, decode };
inline constexpr std::array<std::string_view, 3> kServingPhaseNames{"prefill", "first decode step", "decode"};
inline std::string_view to_string(ServingPhase phase) {
  return kServingPhaseNames.at(static_cast<std::size_t>(phase));
}

constexpr bool is_failure(Status status) { return status != Status::ok && status != Status::skipped; }

/// The value of each axis, in the order of a case's name.
using ParamValue = std::variant<int64_t, double, std::string>;
using Params = std::vector<std::pair<std::string, ParamValue>>;

std::string to_string(const ParamValue& value);

/// The value of one axis, or null.
const ParamValue* find_param(const Params& params, std::string_view key);

/// An axis whose value may be the short name of a file. `params` then has the path too, under `key`.
struct FileParam {
  std::string_view axis;
  std::string_view key;
};
inline constexpr FileParam kModelConfig{"model", "model_config"};
inline constexpr FileParam kBackendFile{"backend", "backend_file"};
inline constexpr FileParam kWorkloadFile{"workload", "workload_file"};
inline constexpr std::array kFileParams{kModelConfig, kBackendFile, kWorkloadFile};

/// Whether two cases differ in their backend alone. Such rivals are timed side by side, on one card.
bool are_rivals(const Params& a, const Params& b);

struct RegionUse {
  std::string name;
  int64_t bytes = 0;
  std::optional<int64_t> written_bytes;  ///< How much of a scratch region the run really wrote.
  CallStack stack;                       ///< Of an allocation in a recording.
};

/// The worst checked row of the output, relative to that row's largest reference value.
struct Accuracy {
  double error = 0;
  double bound = 0;
  int64_t rows_checked = 0;
};

struct Timing {
  double seconds = 0;           ///< Per call: the median of the samples.
  std::vector<double> samples;  ///< Seconds per call.
  int64_t calls_per_sample = 1;
  double cpu_seconds = 0;  ///< Host time per call.
  std::optional<int> sm_clock_mhz;
  std::vector<std::string> throttle_reasons;
  int64_t retaken_samples = 0;  ///< Dropped and taken again, because the clock had fallen.

  /// What another tool's file says in place of the samples.
  struct Summary {
    int64_t samples = 0;
    double relative_deviation = 0;
  };
  std::optional<Summary> summary;
};

enum class Ceiling { memory, compute };
inline constexpr std::array<std::string_view, 2> kCeilingNames{"memory", "compute"};
inline std::string_view to_string(Ceiling ceiling) {
  return kCeilingNames.at(static_cast<std::size_t>(ceiling));
}

/// Which of the GPU's measured peaks limits a case, and the fraction of that peak which the case reached.
struct CeilingShare {
  Ceiling bound = Ceiling::memory;
  double share = 0;
};

using Counters = std::map<std::string, double, std::less<>>;

struct Row {
  std::string name;
  Params params;
  Status status = Status::ok;
  std::string message;                ///< Why the status is not `ok`.
  bool inputs_too_large = false;      ///< Whether it was skipped because its inputs do not fit the GPU.
  std::optional<ServingPhase> phase;  ///< Where a case that prefills and then generates failed.
  std::vector<std::string> notes;     ///< Fallback warnings, what a figure covers, why a profile is missing.
  std::optional<int64_t> repetition;  ///< Set only when the user asked for repetitions.

  /// Empty when nothing recorded the launches, as under Nsight. The counters `shared_memory_bytes` and
  /// `launch_failures` are derived from it.
  std::optional<std::vector<LaunchRecord>> launches;
  std::optional<int64_t> workspace_peak_bytes;
  std::vector<RegionUse> workspace;
  std::map<std::string, int64_t> other_memory_bytes;  ///< Memory that is not workspace: "kv_cache", ...
  std::map<int64_t, int64_t> failed_allocations;      ///< In a recording: how many of each size.
  std::vector<FailedCalls> failed_calls;              ///< Driver calls that returned an error.
  /// The most that the process held, as the driver counts it: its allocations and `driver_peak_bytes`.
  std::optional<int64_t> held_peak_bytes;
  /// The part of that peak which no allocation call asked for, and its likely cause: "thread stacks".
  std::optional<int64_t> driver_peak_bytes;
  std::string driver_cause;
  std::optional<int64_t> fallbacks;
  Explanation explanation;

  std::optional<Accuracy> accuracy;
  std::optional<Timing> timing;
  std::optional<CeilingShare> ceiling;
  Counters counters;             ///< Any other number. See metrics.hpp.
  std::optional<Replay> replay;  ///< For a case that has a request trace.
};

/// The most shared memory that one launch asks for. Empty if none was recorded.
std::optional<int64_t> most_shared_bytes(const Row& row);

/// The launch that takes the largest share of its limit of shared memory, or null.
const LaunchRecord* fullest_shared_launch(const Row& row);

/// How many launches failed. Empty if none was recorded.
std::optional<int64_t> launch_failures(const Row& row);

struct GitState {
  std::string commit;
  std::string branch;
  bool dirty = false;
  std::string edits;  ///< A digest of the uncommitted changes to the code, if there are any.
};

struct Ceilings {
  double read_bytes_per_second = 0;
  double flops_per_second = 0;
};

/// One of the parts into which `--shard K/N` splits a sweep.
struct Shard {
  int64_t index = 1;  ///< K, counted from 1.
  int64_t count = 1;
  int64_t cases = 0;  ///< How many this part has.
  std::string sweep;  ///< A digest of the names of the whole sweep.

  bool operator==(const Shard&) const = default;
};

struct Context {
  Mode mode = Mode::measured;
  bool complete = false;
  std::string date;
  std::vector<std::string> defects;
  std::optional<GpuLimits> gpu;
  std::optional<GitState> git;
  std::optional<Ceilings> ceilings;
  std::map<std::string, std::string> versions;  ///< "headroom", "driver", "toolkit", "cupti", "cudnn", ...
  std::map<std::string, std::string> files;     ///< A digest of each config and plug-in: "backend:mine", ...
  std::string build_type;
  std::string architectures;
  std::string timing_method;
  std::string command;  ///< What was recorded, as a line of Bash.
  std::optional<Shard> shard;
  std::vector<std::string> notes;  ///< What a reader of any of the rows has to know.
};

struct Result {
  Context context;
  std::vector<Row> rows;
};

bool any_failed(const Result& result);

}  // namespace headroom
