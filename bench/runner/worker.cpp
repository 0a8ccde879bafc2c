#include "bench/runner/worker.hpp"

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <iostream>

#include <fmt/core.h>

#include "analysis/collect.hpp"
#include "analysis/read/native.hpp"
#include "analysis/text/quantity.hpp"
#include "bench/cases/backends.hpp"
#include "bench/cases/worker_protocol.hpp"
#include "bench/process/stop_signals.hpp"
#include "bench/runner/python.hpp"

namespace headroom {
namespace {

/// For what is not a case: loading the driver, compiling PTX for a new card, measuring the ceilings, exiting.
constexpr Seconds kStartPatience{300};
constexpr Seconds kExitPatience{20};

std::string program_of(const Case& c) {
  return runs_in_python(c) ? "the Python worker" : fmt::format("headroom-{}", to_string(c.op));
}

/// The benchmark binary is beside this program, if it was built.
std::string binary_of(const Case& c) {
  const std::filesystem::path path =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename(program_of(c));
  if (!std::filesystem::exists(path)) {
    throw UnavailableError(
        fmt::format("there is no {}, which takes a build with CUDA; `headroom plan --gpu NAME` needs no GPU",
                    path.string()));
  }
  return path.string();
}

std::vector<std::string> command_of(const Selection& settings, const Case& c) {
  std::vector<std::string> command = runs_in_python(c) ? python_command("worker") : std::vector{binary_of(c)};
  command.emplace_back("--worker");
  append(command, setting_flags(settings));
  return command;
}

}  // namespace

bool share_a_worker(const Case& a, const Case& b) {
  if (a.trace || b.trace) return false;
  return runs_in_python(a) || runs_in_python(b) ? a.backend == b.backend : a.op == b.op;
}

Worker::Worker(const Selection& settings, std::vector<Case> cases, Seconds case_timeout)
    : program_(program_of(cases.front())),
      cases_(std::move(cases)),
      case_timeout_(case_timeout),
      process_(
          command_of(settings, cases_.front()),
          {.input = to_suite_text(cases_), .piped = kWorkerDescriptor, .environment = python_environment()}) {
  for (const Case& c : cases_) unanswered_.insert(name_of(c));
  if (const auto line = process_.read_line(kStartPatience)) {
    context_ = read_native_context(JsonDocument(*line, program_).root().at("context"));
    return;
  }
  const ExitStatus status = process_.wait(kExitPatience);
  StopSignals::throw_if_pending();
  if (status.code == kWorkerNoGpu || status.code == kWorkerBadInput) throw WorkerRefusal{status.code};
  throw UnavailableError(fmt::format("{} {} before it reached the GPU; `headroom plan --gpu NAME` needs none",
                                     program_, process_.timed_out() ? "hung" : status.describe()));
}

std::optional<Row> Worker::next_row() {
  while (!ended_ && !unanswered_.empty()) {
    const auto line =
        process_.read_line(running_.empty() ? std::max(case_timeout_, kExitPatience) : case_timeout_);
    if (!line) return row_of_death();
    const JsonDocument message(*line, program_);
    running_ = message.root().get("begin", running_);
    if (const auto json = message.root().find("row")) {
      Row row = read_native_row(*json);
      running_.clear();
      if (unanswered_.erase(row.name) > 0) return row;
    }
  }
  if (!std::exchange(ended_, true)) {
    const ExitStatus status = process_.wait(kExitPatience);
    if (!status.succeeded() && status.code != kWorkerPoisoned) {
      std::cerr << fmt::format("headroom: {} {} after its last case\n", program_, status.describe());
    }
  }
  return std::nullopt;
}

std::optional<Row> Worker::row_of_death() {
  ended_ = true;
  const ExitStatus status = process_.timed_out() ? process_.kill() : process_.wait(kExitPatience);
  // A scheduler may stop the worker before it stops us.
  // The case did not crash, and --resume must run it again.
  if (status.signal == SIGTERM || status.signal == SIGINT || status.signal == SIGHUP)
    throw Interrupted(fmt::format("the run was stopped: {} {}", program_, status.describe()));
  if (running_.empty() && unanswered_.size() < cases_.size()) return std::nullopt;  // No case is to blame.

  const auto running = std::ranges::find_if(cases_, [&](const Case& c) {
    return unanswered_.contains(name_of(c)) && (name_of(c) == running_ || !unanswered_.contains(running_));
  });
  Row row{.name = name_of(*running), .params = params_of(*running)};
  row.status = process_.timed_out() ? Status::timed_out : Status::crashed;
  row.message = process_.timed_out() ? fmt::format("no result after {}; --timeout allows longer",
                                                   readable_seconds(case_timeout_.count()))
                                     : fmt::format("{} {}", program_, status.describe());
  return row;
}

GpuLimits local_gpu(const Selection& settings) {
  const Worker worker(settings, {Case{.model = load_model(kDefaultModel)}}, kStartPatience);
  return worker.context().gpu.value();
}

}  // namespace headroom
