#include "bench/runner/run.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>

#include <fmt/core.h>

#include "analysis/present/replay_text.hpp"
#include "analysis/result/output_file.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"
#include "analysis/text/quantity.hpp"
#include "bench/cases/digests.hpp"
#include "bench/runner/journal.hpp"
#include "bench/runner/trace_run.hpp"
#include "bench/runner/worker.hpp"

namespace headroom {
namespace {

/// The line to show as each case ends.
class Progress {
 public:
  Progress(std::size_t done, std::size_t total) : done_at_start_(done), done_(done), total_(total) {}

  std::string line_after(const Row& row) {
    ++done_;
    const double per_case =
        Seconds(Clock::now() - start_).count() / static_cast<double>(done_ - done_at_start_);
    const long left = std::lround(per_case * static_cast<double>(total_ - done_));
    return fmt::format("[{:>{}}/{}, {}:{:02} left] {:>9}  {}", done_, std::to_string(total_).size(), total_,
                       left / 60, left % 60,
                       row.timing ? readable_seconds(row.timing->seconds) : to_string(row.status),
                       with_short_requests(row.name));
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::size_t done_at_start_;
  std::size_t done_;
  std::size_t total_;
  Clock::time_point start_ = Clock::now();
};

/// Starts workers, one operation at a time, until every case has a row.
class Run {
 public:
  explicit Run(const RunSettings& settings)
      : settings_(settings), names_(collect(settings.selection.cases, name_of)) {}

  Result to_the_end() {
    for (std::vector<Case> cases = next_cases(); !cases.empty(); cases = next_cases()) {
      if (cases.front().trace) {
        replay(cases.front());
        continue;
      }
      Worker worker(settings_.selection, std::move(cases), settings_.timeout);
      // Only a worker can say which GPU this is. If the file has rows already, it was given too many cases.
      if (!journal_ && open_journal(worker.context()) > 0) continue;
      while (std::optional<Row> row = worker.next_row()) save(*row);
    }
    Result result = journal_->finish(names_);
    if (!is_stream(output_.path)) say("Saved " + output_.path.string());
    return result;
  }

 private:
  /// In one write, since other cards' runs share the stream.
  void say(const std::string& line) const {
    std::fputs((settings_.prefix + printable(line) + '\n').c_str(), stderr);
  }

  void save(const Row& row) {
    journal_->add(row);
    say(progress_->line_after(row));
  }

  /// A trace's steps are chosen from their plans, so the GPU must be known first.
  void replay(const Case& c) {
    if (!journal_) {
      const Case smallest = step_of(c, {{1, 1, c.problem.prefix + 1}});
      open_journal(Worker(settings_.selection, {smallest}, settings_.timeout).context());
      if (journal_->has(name_of(c))) return;
    }
    save(run_trace(c, gpu_.value(), settings_.selection, settings_.timeout,
                   [this](const std::string& line) { say(line); }));
  }

  /// The cases still to do that share a worker with the first of them.
  [[nodiscard]] std::vector<Case> next_cases() const {
    std::vector<Case> cases;
    for (std::size_t i = 0; i < names_.size(); ++i) {
      const Case& c = settings_.selection.cases[i];
      if ((!journal_ || !journal_->has(names_[i])) && (cases.empty() || share_a_worker(cases.front(), c)))
        cases.push_back(c);
    }
    return cases;
  }

  /// Returns how many cases were done before.
  std::size_t open_journal(Context context) {
    gpu_ = context.gpu;
    context.shard = settings_.shard;
    context.files = file_digests(settings_.selection.cases);
    const std::span<const std::string> resumed =
        std::span(names_).first(settings_.resume ? names_.size() : 0);
    require_not_an_input(settings_.path, settings_.selection.files);
    output_ = settings_.path.empty() ? claim_default_result_path(context, settings_.label, resumed)
                                     : claim_result_path(settings_.path);
    journal_.emplace(output_.path, context, settings_.resume);
    const std::size_t done =
        std::ranges::count_if(names_, [&](const auto& name) { return journal_->has(name); });
    progress_.emplace(done, names_.size());
    const std::string saving = fmt::format(", each saved to {} as it ends; --resume continues a stopped run",
                                           journal_->working_path().string());
    say(fmt::format("Running {}{}.", counted(names_.size() - done, done > 0 ? "more case" : "case"),
                    is_stream(output_.path) ? "" : saving));
    return done;
  }

  const RunSettings& settings_;
  std::vector<std::string> names_;
  ClaimedPath output_;
  std::optional<GpuLimits> gpu_;
  std::optional<Journal> journal_;
  std::optional<Progress> progress_;
};

}  // namespace

Result run_cases(const RunSettings& settings) { return Run(settings).to_the_end(); }

}  // namespace headroom
