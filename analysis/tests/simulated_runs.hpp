#pragma once

// Simulated processes of a real result file, whose true times are known. The tests check a few trials of each
// kind, and gate_simulation.cpp measures the rates that docs/compare.md gives.

#include <algorithm>
#include <cmath>
#include <random>

#include "analysis/compare/compare.hpp"
#include "analysis/statistics/median.hpp"

namespace headroom {

struct Scenario {
  int runs = 1;  ///< On each side.
  double drift = kDefaultDrift;
  /// How many cases, chosen at random, are slower on the new side. Each gets a factor from this range.
  std::size_t changed_cases = 0;
  double least_factor = 1;
  double most_factor = 1;
  /// The first new run is slower by this factor too: in the first chosen case, or in all cases.
  double stray_factor = 1;
  bool whole_run_strays = false;
};

struct TrialOutcome {
  bool failed = false;           ///< The verdict was not a pass.
  std::size_t caught_cases = 0;  ///< Changed cases that were reported as slower.
};

class SimulatedRuns {
 public:
  SimulatedRuns(const std::filesystem::path& file, unsigned seed) : random_(seed) {
    read_rows(file, [&](const Row& row) {
      if (row.timing && !row.timing->samples.empty())
        rows_.push_back({.name = row.name, .timing = row.timing});
    });
  }

  [[nodiscard]] std::size_t cases() const { return rows_.size(); }

  TrialOutcome trial(const Scenario& scenario) {
    std::shuffle(rows_.begin(), rows_.end(), random_);
    const std::vector<double> unchanged(cases(), 1);
    std::vector<double> changed = unchanged;
    std::uniform_real_distribution factor(scenario.least_factor, scenario.most_factor);
    for (std::size_t i = 0; i < scenario.changed_cases; ++i) changed[i] = factor(random_);
    std::vector<double> stray = changed;
    for (std::size_t i = 0; i < (scenario.whole_run_strays ? cases() : 1); ++i)
      stray[i] *= scenario.stray_factor;

    Side base;
    Side next;
    for (int run = 0; run < scenario.runs; ++run) {
      add_run(base, unchanged, scenario.drift);
      add_run(next, run == 0 ? stray : changed, scenario.drift);
    }
    const Comparison comparison = compare(base, next);
    TrialOutcome outcome{.failed = comparison.verdict != Verdict::pass};
    for (std::size_t i = 0; i < scenario.changed_cases; ++i) {
      const std::vector<Finding>& findings = comparison.cases[i].findings;
      outcome.caught_cases += !findings.empty() && findings.front().change == Change::slower ? 1 : 0;
    }
    return outcome;
  }

 private:
  /// Each case drifts by itself, and its samples are drawn from the real ones with replacement.
  void add_run(Side& side, const std::vector<double>& factors, double drift) {
    std::normal_distribution<double> normal;
    for (std::size_t i = 0; i < cases(); ++i) {
      const std::vector<double>& real = rows_[i].timing->samples;
      const double scale = factors[i] * std::exp(drift * normal(random_));
      Row row = rows_[i];
      for (double& sample : row.timing->samples) sample = scale * real[random_() % real.size()];
      row.timing->seconds = median(row.timing->samples);
      side.add_row(row);
    }
    side.end_file({});
  }

  std::vector<Row> rows_;
  std::mt19937 random_;
};

}  // namespace headroom
