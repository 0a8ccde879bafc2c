#pragma once

// One side of a comparison: the rows of its files, boiled down to what a verdict needs.

#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "analysis/compare/statistics.hpp"
#include "analysis/read/read.hpp"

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

inline constexpr const char* kFirstTokenCounter = "ttft_ms";

/// All the rows of one name. Where they disagree, the worst counts.
struct CaseSummary {
  std::string name;
  std::size_t file = 0;  ///< The file that `status` is from, in `Side::files()`.
  Status status = Status::ok;
  std::string message;
  /// By axis, where its value is a file: what to rerun it with.
  std::map<std::string_view, std::string> paths;
  std::vector<RunTime> runs;  ///< One for each file that timed it.
  std::optional<int64_t> workspace_bytes;
  std::optional<SharedMargin> shared;
  std::optional<std::vector<std::string>> kernels;  ///< Sorted. Empty if no launches were recorded.
  std::map<std::string, double> counters;           ///< Only those that were asked for.
  bool throttled = false;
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

 private:
  std::set<std::string> counters_;
  std::vector<FileInfo> files_;
  std::vector<CaseSummary> cases_;
  std::unordered_map<std::string, std::size_t> places_;
  std::unordered_map<std::size_t, std::vector<RunTime>> repetitions_;  ///< In the open file, by case.
};

}  // namespace headroom
