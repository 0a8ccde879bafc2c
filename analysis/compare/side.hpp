#pragma once

// One side of a comparison: the rows of its files, reduced to what the verdict needs.

#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "analysis/compare/steps.hpp"
#include "analysis/read/read.hpp"
#include "analysis/result/edges.hpp"
#include "analysis/result/metrics.hpp"

namespace headroom {

/// The launch that is nearest to its limit of shared memory.
struct SharedMargin {
  std::string kernel;
  int64_t used_bytes = 0;
  int64_t limit_bytes = 0;

  [[nodiscard]] int64_t free_bytes() const { return limit_bytes - used_bytes; }
  [[nodiscard]] double used_share() const {
    return static_cast<double>(used_bytes) / static_cast<double>(limit_bytes);
  }
};

/// What a counter was over the rows of one case.
struct Extent {
  double least = 0;
  double most = 0;
  std::size_t rows = 0;  ///< How many had it.
};

/// What a recorded process held at its peak, and the part of that which no allocation call asked for.
struct HeldMemory {
  /// It is measured, in granules of 2 MiB, and moves by a few of them from run to run.
  static constexpr int64_t kJitterBytes = 32 * kMiB;

  int64_t total_bytes = 0;
  int64_t driver_bytes = 0;
  std::string cause;
};

/// How fast memory grows in a recorded range, and where most of it is allocated.
struct VisitGrowth {
  static constexpr double kFloorBytes = 256;  ///< Half of PyTorch's smallest block.

  double bytes = 0;
  std::string site;
};

/// In how many of a side's runs a case was tried. A side's files may be parts of one run as well as repeats
/// of it, so the runs are counted by the case that occurs most often among those that share a file with it.
struct Attendance {
  std::size_t tried = 0;
  std::size_t runs = 0;

  [[nodiscard]] double share() const { return static_cast<double>(tried) / static_cast<double>(runs); }
};

/// All the rows of one name. Where they disagree, the worst counts.
struct CaseSummary {
  std::string name;
  std::size_t file = 0;  ///< The file that `status` is from, in `Side::files()`.
  Status status = Status::ok;
  std::string message;
  /// By axis, where its value is a file: what to rerun it with.
  std::map<std::string_view, std::string> paths;
  std::vector<RunTime> runs;     ///< One for each file that timed it.
  std::vector<StepTimes> steps;  ///< One for each recording in which it is the step.
  Attendance attendance;
  std::size_t passed_rows = 0;
  std::size_t timed_rows = 0;
  double recorded_launches = 0;  ///< How many kernels one sample of a recording's GPU time adds up.
  std::optional<int64_t> workspace_bytes;
  std::optional<double> tensor_bytes;
  std::optional<VisitGrowth> growth;
  std::optional<HeldMemory> held;
  std::optional<SharedMargin> shared;
  std::optional<std::vector<std::string>> kernels;      ///< Sorted. Empty if no launches were recorded.
  std::map<std::string, Extent, std::less<>> counters;  ///< Only those that were asked for.
  std::vector<Edges> edges;                             ///< One for each file in which it is a search.
  SearchKind search = SearchKind::none;
  bool throttled = false;

  [[nodiscard]] bool was_tried() const { return status != Status::skipped; }
  /// CUPTI's time for one kernel moves by about half a microsecond between runs, however short the kernel is.
  /// Twice that is allowed, and the errors of several launches add up as independent ones do.
  [[nodiscard]] double launch_jitter_seconds() const { return 1e-6 * std::sqrt(recorded_launches); }
};

class Side {
 public:
  /// Keeps the named counters of each row, and drops the rest.
  explicit Side(std::set<std::string> counters = {}) : counters_(std::move(counters)) {}

  /// Each file counts as one process: its rows, then the file itself.
  void add_row(const Row& row);
  void end_file(FileInfo file);
  void read(const std::filesystem::path& path);

  [[nodiscard]] const std::vector<FileInfo>& files() const { return files_; }
  [[nodiscard]] const std::vector<CaseSummary>& cases() const { return cases_; }
  [[nodiscard]] const CaseSummary* find(const std::string& name) const;
  [[nodiscard]] const FileInfo& file_of(const CaseSummary& summary) const { return files_.at(summary.file); }

 private:
  /// What the file that is being read has for one case so far.
  struct Entry {
    bool tried = false;
    double launches_per_sample = 0;
    std::vector<RunTime> repetitions;
    std::optional<StepTimes> steps;
  };

  void count_runs();

  std::set<std::string> counters_;
  std::vector<FileInfo> files_;
  std::vector<CaseSummary> cases_;
  std::unordered_map<std::string, std::size_t> places_;
  std::unordered_map<std::size_t, Entry> open_file_;  ///< By the case's place.
  std::vector<std::size_t> listings_;                 ///< For each case, how many files have a row for it.
  std::vector<std::vector<std::size_t>> contents_;    ///< For each file, the places of its cases.
};

}  // namespace headroom
