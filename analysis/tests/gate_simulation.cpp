// Measures how often `compare` raises a false alarm, and how often it catches a slowdown, on simulated runs
// of a real result file. It prints the table in docs/compare.md.
//
//   gate_simulation RESULT.json [TRIALS]
//   gate_simulation --searches [TRIALS]     the same for `find --speed` and `history`

#include <iostream>

#include <fmt/core.h>

#include "analysis/tests/search_simulation.hpp"
#include "analysis/tests/simulated_runs.hpp"
#include "analysis/text/quantity.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {
namespace {

struct Experiment {
  std::string name;
  Scenario scenario;
};

std::vector<Experiment> experiments(std::size_t cases) {
  const std::size_t most = cases / 2 + 1;
  return {{"Nothing", {.runs = 1}},
          {"Nothing", {.runs = 3}},
          {"Nothing, but one run of one case is 10% off", {3, 0, 0, 1, 1, 1.1}},
          {"Nothing, but one whole run is 10% off", {3, 0, 0, 1, 1, 1.1, true}},
          {"One case takes twice as long, and one run of it is 10% off", {3, 0, 1, 2, 2, 1.1}},
          {"One case takes twice as long, and one whole run is 10% off", {3, 0, 1, 2, 2, 1.1, true}},
          {"One case is 10% slower", {3, 0, 1, 1.1, 1.1}},
          {"One case is 10% slower", {1, 0, 1, 1.1, 1.1}},
          {"One case is 5% slower", {3, 0, 1, 1.05, 1.05}},
          {"One case is 5% slower", {1, 0, 1, 1.05, 1.05}},
          {"Just over half of the cases are 10% slower", {1, 0, most, 1.1, 1.1}},
          {"Just over half are each 10% to 100% slower", {1, 0, most, 1.1, 2}},
          {"Every case is 10% slower", {1, 0, cases, 1.1, 1.1}},
          {"Every case is 10% to 100% slower", {1, 0, cases, 1.1, 2}},
          {"Every case is 5% slower", {3, 0, cases, 1.05, 1.05}},
          {"A quarter of the cases are 10% slower", {1, 0, cases / 4, 1.1, 1.1}}};
}

void print_rates(const std::filesystem::path& file, int64_t trials) {
  SimulatedRuns simulation(file, 1);
  if (simulation.cases() == 0) throw InputError("no row of the file has samples");
  std::cout << fmt::format("Comparisons that failed, of {}, with {} cases:\n\n", trials, simulation.cases())
            << "| What changed | Files a side | Drift 0.5% | 1% | 3% |\n|---|--:|--:|--:|--:|\n";
  for (auto [name, scenario] : experiments(simulation.cases())) {
    std::cout << fmt::format("| {} | {} |", name, scenario.runs);
    for (const double drift : {0.005, 0.01, 0.03}) {
      scenario.drift = drift;
      int64_t failures = 0;
      for (int64_t trial = 0; trial < trials; ++trial) {
        // A single changed case must itself be named. An alarm about another does not count as a catch.
        const TrialOutcome outcome = simulation.trial(scenario);
        failures += (scenario.changed_cases == 1 ? outcome.caught_cases == 1 : outcome.failed) ? 1 : 0;
      }
      std::cout << fmt::format(" {} |", failures);
    }
    std::cout << std::endl;
  }
}

}  // namespace
}  // namespace headroom

int main(int argc, char** argv) try {
  if (argc < 2 || argc > 3)
    throw headroom::InputError("usage: gate_simulation RESULT.json|--searches [TRIALS]");
  const int64_t trials =
      argc == 3 ? headroom::require_within(headroom::parse_size(argv[2]), 1, 1'000'000) : 100;
  if (std::string_view(argv[1]) == "--searches") {
    headroom::print_search_rates(trials);
  } else {
    headroom::print_rates(argv[1], trials);
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
