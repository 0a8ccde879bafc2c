#pragma once

#include <map>

#include "analysis/record/process_record.hpp"
#include "analysis/record/trace.hpp"
#include "analysis/result/range_axes.hpp"

namespace headroom {

inline constexpr std::string_view kRunRow = "run";

/// How the command itself ended.
struct Ending {
  Status status = Status::ok;
  std::string message;
};

/// Everything that one command's processes ask of the GPU, summed up as it arrives.
class Recording {
 public:
  /// `trace`, if there is one, must outlive this.
  explicit Recording(Trace* trace = nullptr) : trace_(trace) {}
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording() = default;

  /// `source` tells the processes apart, and may be used again once it has ended.
  void add(int source, const Stamp& stamp, const Event& event);
  void add(int source, const Stamp& stamp, const Detail& detail);
  void end(int source);
  /// Notes that events were lost for a reason of our own.
  void add_gap(const std::string& reason);

  // End every source before any of these.

  [[nodiscard]] bool started_cuda() const { return cuda_processes_ > 0; }
  [[nodiscard]] bool was_hooked() const { return hooked_processes_ > 0; }
  /// Whether some process ran unrecorded for a while, so that a lack of failures proves nothing.
  [[nodiscard]] bool may_lack_failures() const { return may_lack_failures_; }
  [[nodiscard]] const std::optional<GpuLimits>& gpu() const { return tallies_.gpu; }
  [[nodiscard]] const std::vector<std::string>& gaps() const { return gaps_; }

  /// The row of the whole run. Without hooks it has only the command's ending.
  [[nodiscard]] Row run_row(const Ending& ending) const;

  /// That row, then one for each range. The range called `step` gets a `tpot_ms`, with its mean and tail, if
  /// it came round twice.
  [[nodiscard]] Result result(Context context, const Ending& ending, const std::string& step = {}) const;

 private:
  [[nodiscard]] Row row_of(const Tally& tally) const;
  [[nodiscard]] Row range_row(const std::string& name, const Tally& tally, bool is_step) const;

  Trace* trace_;
  Tallies tallies_;
  std::map<int, ProcessRecord> processes_;
  std::vector<std::string> gaps_;
  int64_t cuda_processes_ = 0;
  int64_t hooked_processes_ = 0;
  bool may_lack_failures_ = false;
};

}  // namespace headroom
