#include "bench/cli/find_output.hpp"

#include <iostream>

#include "analysis/present/searches.hpp"
#include "analysis/result/output_file.hpp"
#include "analysis/search/search_rows.hpp"
#include "analysis/text/escape.hpp"
#include "bench/cli/commands.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {

FindOutput::FindOutput(const FindSettings& settings, Context context)
    : settings_(settings), result_{.context = std::move(context)} {
  if (settings.output.empty()) return;
  claim_ = claim_result_path(settings.output);
  if (is_stream(claim_.path) || result_.context.mode == Mode::planned)
    return;  // Plans are quick to make again.
  const std::string log_path = settings.output + ".trials";
  log_.emplace(log_path, result_.context, settings.resume);
  result_.context.gpu = log_->gpu();
  std::cerr << "Trials are saved to " << printable(log_path) << "; --resume continues a stopped search.\n";
}

Probe FindOutput::logged(const std::string& search, Probe probe) {
  if (log_) probe = log_->around(search, std::move(probe));
  return [this, probe = std::move(probe)](std::span<const int64_t> values) {
    const bool has_marked = mark_earlier_result();
    try {
      return probe(values);
    } catch (const InputError&) {  // The first trial could not start, so nothing is out of date.
      if (has_marked) std::filesystem::remove(partial_path(claim_.path));
      throw;
    }
  };
}

// Until the search ends, an earlier result is out of date, even if this process is killed.
bool FindOutput::mark_earlier_result() const {
  if (settings_.output.empty() || !has_earlier_result() || std::filesystem::exists(partial_path(claim_.path)))
    return false;
  Result unfinished = result_;
  unfinished.context.complete = false;
  save_result(unfinished, partial_path(claim_.path));
  return true;
}

void FindOutput::set_gpu(const GpuLimits& gpu) {
  if (log_) log_->set_gpu(gpu);
  result_.context.gpu = gpu;
}

void FindOutput::add(Search found, const std::string& name) {
  interrupted_ |= found.interrupted;
  settled_ &= !found.unsettled && found.judged_speed == settings_.speed;
  has_finding_ |= found.saw_failure() || !found.cliffs.empty();
  has_answer_ |= found.safe_up_to().has_value();
  if (!found.interrupted) result_.rows.push_back(row_of_search(found, name, result_.context.mode));
  for (auto& [value, trial] : found.trials) {
    trial.row = {.status = trial.row.status,
                 .message = trial.row.message,
                 .workspace_peak_bytes = trial.row.workspace_peak_bytes,
                 .held_peak_bytes = trial.row.held_peak_bytes};
  }
  searches_.push_back(std::move(found));
}

void FindOutput::add(Frontier frontier, const std::string& name) {
  interrupted_ |= frontier.was_interrupted();
  settled_ &= !frontier.is_flaky;
  for (const FrontierPoint& point : frontier.points) {
    has_finding_ |= is_failure(point.status);
    has_answer_ |= point.safe_up_to.has_value();
  }
  for (Row& row : rows_of_frontier(frontier, name, result_.context.mode))
    result_.rows.push_back(std::move(row));
  frontiers_.push_back(std::move(frontier));
}

void FindOutput::add(Prediction prediction, const Trials& trials, bool interrupted) {
  interrupted_ |= interrupted;
  for (const auto& [value, trial] : trials) has_finding_ |= trial.is_real() && is_failure(trial.row.status);
  if (interrupted)
    prediction.notes.emplace_back("it was interrupted, so it has only the runs that had ended");
  has_answer_ |= prediction.declined.empty();
  if (const auto& confirmation = prediction.confirmation) {
    settled_ &= confirmation->holds;
    for (const auto& [value, trial] : {confirmation->below, confirmation->above})
      has_finding_ |= trial.is_real() && is_failure(trial.row.status);
  }
  predictions_.push_back(std::move(prediction));
}

bool FindOutput::has_earlier_result() const {
  return !is_stream(claim_.path) && std::filesystem::exists(claim_.path);
}

// An interrupted search leaves an earlier result as it is, and marks it out of date with a partial one.
void FindOutput::save() {
  const bool is_file = !is_stream(claim_.path);
  const bool spares_earlier = interrupted_ && has_earlier_result();
  const std::filesystem::path path = spares_earlier ? partial_path(claim_.path) : claim_.path;
  result_.context.complete = settled_ && !interrupted_;
  save_result(result_, path);
  if (!is_file) return;
  std::cerr << "Saved " << printable(path.string()) << '\n';
  if (interrupted_) return;
  std::filesystem::remove(partial_path(path));
  if (log_ && settled_) log_->discard();
}

int FindOutput::finish() {
  if (!settings_.output.empty()) save();
  std::ostream& out = is_standard_output(settings_.output) ? std::cerr : std::cout;
  if (settings_.predict) {
    (settings_.as_json ? write_predictions : print_predictions)(predictions_, out);
  } else if (!frontiers_.empty()) {
    (settings_.as_json ? write_frontiers : print_frontiers)(frontiers_, out);
  } else {
    (settings_.as_json ? write_searches : print_searches)(searches_, out);
  }
  return has_finding_ ? kExitFinding : has_answer_ && settled_ && !interrupted_ ? kExitOk : kExitUnavailable;
}

}  // namespace headroom
