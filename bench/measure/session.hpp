#pragma once

#include <filesystem>
#include <map>
#include <optional>

#include <benchmark/benchmark.h>

#include "bench/cases/selection.hpp"
#include "bench/measure/card.hpp"

namespace headroom {

/// Where a benchmark binary's results go, beside Google Benchmark's table.
struct Outputs {
  std::optional<std::filesystem::path> file;
  bool json_on_stdout = false;  ///< In place of the table.
};

/// Thrown through Google Benchmark's loop once a case has broken the CUDA context. That case's row is saved.
class ContextPoisoned : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A benchmark binary's cases, registered with Google Benchmark, and the reporter that saves their rows.
///
/// Google Benchmark owns the filter, the order, the repetitions and the loop. The GPU is opened when it first
/// reports, so listing the cases needs none.
class Session final : public benchmark::BenchmarkReporter {
 public:
  Session(Selection selection, Outputs outputs, PythonLoader load_python);

  [[nodiscard]] const Result& result() const { return result_; }

  bool ReportContext(const benchmark::BenchmarkReporter::Context& context) override;
  void ReportRuns(const std::vector<Run>& runs) override;
  void Finalize() override;

 private:
  void run_case(const Case& c, benchmark::State& state);
  void keep_rows(const std::string& name, int64_t repetitions);

  Selection selection_;
  Outputs outputs_;
  PythonLoader load_python_;
  std::optional<benchmark::ConsoleReporter> table_;
  std::optional<Card> card_;
  std::map<std::string, std::vector<Row>> unreported_;
  std::map<std::string, int64_t> iterations_;  ///< Of each case's first repetition.
  Result result_;
};

}  // namespace headroom
