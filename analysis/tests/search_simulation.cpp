#include "analysis/tests/search_simulation.hpp"

#include <algorithm>
#include <chrono>
#include <iostream>

#include <fmt/core.h>
#include <unistd.h>

#include "analysis/result/output_file.hpp"
#include "analysis/tests/simulated_history.hpp"
#include "analysis/tests/simulated_speed.hpp"
#include "analysis/text/quantity.hpp"

namespace headroom {
namespace {

constexpr int kCommits = 200;
constexpr int kCases = 250;

void print_speed_rates(int64_t trials, std::mt19937& random) {
  std::cout << fmt::format("Searches that were exactly right, of {}, and the runs that one took:\n\n", trials)
            << "| The time is | Noise 1% | 2% | 3% | Runs | Shared GPU | Runs |\n"
            << "|---|--:|--:|--:|--:|--:|--:|\n";
  for (const SpeedShape& shape : kSpeedShapes) {
    std::cout << "| " << shape.name << " |";
    for (const bool shares_gpu : {false, true}) {
      const std::vector<double> noises = shares_gpu ? std::vector{0.01} : std::vector{0.01, 0.02, 0.03};
      int64_t attempts = 0;
      for (const double noise : noises) {
        int64_t right = 0;
        for (int64_t trial = 0; trial < trials; ++trial) {
          const SpeedOutcome outcome = search_shape(shape, noise, random, shares_gpu);
          right += outcome.is_right ? 1 : 0;
          attempts += outcome.attempts;
        }
        std::cout << fmt::format(" {} |", right);
      }
      std::cout << fmt::format(" {} |", attempts / (std::ssize(noises) * trials));
    }
    std::cout << '\n';
  }
}

void print_history_rates(int64_t trials, std::mt19937& random) {
  int64_t quiet = 0;
  int64_t placed = 0;
  int64_t crept = 0;
  for (int64_t trial = 0; trial < trials; ++trial) {
    const History flat =
        history_of_results(simulated_commits(kCommits, kCases, random, [](int, int) { return 1; }));
    quiet += flat.steps.empty() && flat.objections.empty() ? 1 : 0;
    const int first_slow = std::uniform_int_distribution(5, kCommits - 5)(random);
    const History changed =
        history_of_results(simulated_commits(kCommits, kCases, random, [&](int commit, int i) {
          return i == 0 && commit >= first_slow ? 1.05 : i == 1 ? 1 + 0.06 * commit / kCommits : 1;
        }));
    const auto has_step = [&](const char* name, const auto& fits) {
      return std::ranges::any_of(changed.steps, [&](const HistoryStep& step) {
        return changed.series[step.series].name == name && step.is_worse && step.stands && fits(step);
      });
    };
    placed += has_step("case/0", [&](const HistoryStep& step) {
      return std::abs(static_cast<int>(step.file) - first_slow) <= 1;
    });
    crept += has_step("case/1", [](const HistoryStep&) { return true; });
  }
  std::cout << fmt::format(
      "\nHistories of {} commits and {} cases with 1% noise, of {}:\n\n"
      "| Flat, and no alarm is raised | {} |\n| One 5% step is placed within one commit | {} |\n"
      "| One case that creeps by 6% in all is caught | {} |\n",
      kCommits, kCases, trials, quiet, placed, crept);
}

void print_history_time(std::mt19937& random) {
  constexpr std::size_t kSamples = 25;
  const std::filesystem::path folder =
      std::filesystem::temp_directory_path() / fmt::format("headroom-history-{}", getpid());
  std::filesystem::create_directories(folder);
  int number = 0;
  for (Result& result : simulated_commits(kCommits, kCases, random, [](int, int) { return 1; })) {
    for (Row& row : result.rows) row.timing->samples.assign(kSamples, row.timing->seconds);
    save_result(result, folder / fmt::format("{}.json", ++number));
  }
  const auto start = std::chrono::steady_clock::now();
  std::vector<Side> files;
  for (const std::filesystem::path& path : result_files({folder})) files.push_back(read_history_file(path));
  order_history(files, {});
  const std::size_t series = history_of(files, {}).series.size();
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  std::filesystem::remove_all(folder);
  std::cout << fmt::format("\nReading the files and judging their {} series took {}.\n", series,
                           readable_seconds(taken.count()));
}

}  // namespace

void print_search_rates(int64_t trials) {
  std::mt19937 random(1);
  print_speed_rates(trials, random);
  print_history_rates(trials, random);
  print_history_time(random);
}

}  // namespace headroom
