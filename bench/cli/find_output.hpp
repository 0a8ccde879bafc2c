#pragma once

#include "analysis/search/frontier.hpp"
#include "analysis/search/predict.hpp"
#include "bench/cli/find_settings.hpp"
#include "bench/runner/journal.hpp"
#include "bench/runner/trial_log.hpp"

namespace headroom {

/// Collects what `headroom find` finds, saves it, prints it, and decides the exit code.
class FindOutput {
 public:
  /// Throws InputError if the output file cannot be written, or cannot be resumed.
  FindOutput(const FindSettings& settings, Context context);

  /// `probe`, with its trials saved as they end if there is an output file.
  [[nodiscard]] Probe logged(const std::string& search, Probe probe);
  /// Notes the GPU that a command turned out to run on.
  void set_gpu(const GpuLimits& gpu);
  [[nodiscard]] const std::optional<GpuLimits>& gpu() const { return result_.context.gpu; }

  /// `name` names the rows that are saved.
  void add(Search found, const std::string& name);
  void add(Frontier frontier, const std::string& name);
  void add(Prediction prediction, const Trials& trials, bool interrupted);

  [[nodiscard]] bool was_interrupted() const { return interrupted_; }

  /// Returns the exit code.
  int finish();

 private:
  [[nodiscard]] bool has_earlier_result() const;
  /// False if there is none, or if it was marked already.
  [[nodiscard]] bool mark_earlier_result() const;
  void save();

  const FindSettings& settings_;
  ClaimedPath claim_;
  std::optional<TrialLog> log_;
  Result result_;
  std::vector<Search> searches_;
  std::vector<Frontier> frontiers_;
  std::vector<Prediction> predictions_;
  bool has_finding_ = false;
  bool has_answer_ = false;
  bool settled_ = true;
  bool interrupted_ = false;
};

}  // namespace headroom
