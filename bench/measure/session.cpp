#include "bench/measure/session.hpp"

#include <algorithm>
#include <iostream>
#include <set>

#include <fmt/core.h>

#include "analysis/result/output_file.hpp"
#include "analysis/result/write.hpp"
#include "bench/cases/backends.hpp"
#include "bench/cases/worker_protocol.hpp"
#include "bench/measure/backends/plugin.hpp"
#include "bench/measure/measurement.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {
namespace {

void show_in_table(const Row& row, benchmark::State& state) {
  for (const auto& [name, value] : row.counters) state.counters[name] = value;
  if (row.workspace_peak_bytes)
    state.counters["workspace_peak_bytes"] = static_cast<double>(*row.workspace_peak_bytes);
  if (const auto bytes = most_shared_bytes(row))
    state.counters["shared_memory_bytes"] = static_cast<double>(*bytes);
}

}  // namespace

Session::Session(Selection selection, Outputs outputs, PythonLoader load_python)
    : selection_(std::move(selection)), outputs_(std::move(outputs)), load_python_(std::move(load_python)) {
  if (!selection_.worker && !outputs_.json_on_stdout) table_.emplace(benchmark::ConsoleReporter::OO_None);
  std::set<std::string> plugins;
  for (const Case& c : selection_.cases) {
    // A bad one is refused before any GPU work.
    if (runs_in_python(c) && !load_python_)
      throw InputError(fmt::format(
          "the backend {} runs in Python; use `headroom run`, or `python3 -m headroom_gpu.worker`",
          c.backend));
    if (!runs_in_python(c) && !c.backend_file.empty() && plugins.insert(c.backend_file).second)
      make_plugin_backend(c.backend_file);
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the registry owns it
    benchmark::RegisterBenchmark(name_of(c).c_str(),
                                 [this, &c](benchmark::State& state) { run_case(c, state); })
        ->Iterations(1)  // At least: the case's pilot sets the number, as one batch.
        ->UseManualTime()
        ->Unit(benchmark::kMicrosecond);
  }
}

bool Session::ReportContext(const benchmark::BenchmarkReporter::Context& context) {
  card_.emplace(selection_.device, selection_.defects, !selection_.no_cupti);
  card_->load_python = load_python_;
  result_.context = card_->context();
  if (selection_.worker) send_context(result_.context);
  return !table_ || table_->ReportContext(context);
}

void Session::run_case(const Case& c, benchmark::State& state) {
  const std::string name = name_of(c);
  if (selection_.worker) send_begin(name);
  std::vector<Row>& rows = unreported_[name];
  // Google Benchmark crashes if a first repetition fails and a later one passes,
  // so a failure stands for the rest.
  if (!rows.empty() && rows.back().status != Status::ok) {
    rows.push_back(rows.back());
  } else {
    rows.push_back(
        measure(*card_, card_->backend(c), c, [&](int64_t count, const std::function<double()>& sample) {
          // Google Benchmark requires as many iterations of every repetition, but each has its own pilot.
          const int64_t iterations = iterations_.try_emplace(name, count).first->second;
          const double weight = static_cast<double>(iterations) / static_cast<double>(count);
          while (state.KeepRunningBatch(iterations)) {
            for (int64_t i = 0; i < count; ++i) state.SetIterationTime(weight * sample());
          }
        }));
  }

  const Row& row = rows.back();
  if (row.fallbacks > 0 && !selection_.worker)
    fmt::print(stderr, "warning: {}: {}\n", name, row.notes.front());
  if (row.status == Status::ok) return show_in_table(row, state);
  state.SkipWithError(fmt::format("{}: {}", to_string(row.status), row.message).c_str());
  if (context_is_poisoned()) {
    const std::string message = fmt::format("{} broke the CUDA context: {}", name, row.message);
    keep_rows(name, 1);
    throw ContextPoisoned(message);
  }
}

/// Keeps a case's last rows. Any before them were Google Benchmark's warm-up.
void Session::keep_rows(const std::string& name, int64_t repetitions) {
  auto entry = unreported_.extract(name);
  if (!entry) return;  // Its aggregates come in a second report.
  std::vector<Row>& rows = entry.mapped();
  const int64_t first = std::max<int64_t>(std::ssize(rows) - repetitions, 0);
  for (int64_t i = first; i < std::ssize(rows); ++i) {
    if (repetitions > 1) rows[i].repetition = i - first;
    if (selection_.worker) send_row(rows[i]);
    result_.rows.push_back(std::move(rows[i]));
  }
  if (outputs_.file && !is_stream(*outputs_.file)) save_result(result_, *outputs_.file);
}

void Session::ReportRuns(const std::vector<Run>& runs) {
  if (runs.empty()) return;
  keep_rows(runs.front().run_name.function_name, runs.front().repetitions);
  if (!table_) return;
  std::vector<Run> plainly_named = runs;
  for (Run& run : plainly_named) {
    run.run_name.iterations.clear();
    run.run_name.time_type.clear();
  }
  table_->ReportRuns(plainly_named);
}

void Session::Finalize() {
  result_.context.complete = true;
  if (outputs_.file) save_result(result_, *outputs_.file);
  if (outputs_.json_on_stdout) write_result(result_, std::cout);
}

}  // namespace headroom
