#include <iostream>

#include <fmt/core.h>

#include "analysis/collect.hpp"
#include "analysis/json/json.hpp"
#include "analysis/text/escape.hpp"
#include "bench/cli/commands.hpp"
#include "bench/cli/compare_flags.hpp"
#include "bench/cli/experiment_flags.hpp"
#include "bench/cli/result_output.hpp"
#include "bench/process/stop_signals.hpp"
#include "bench/runner/bisection.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {
namespace {

void print_bisection(const Bisection& found, const Repository& repository) {
  constexpr std::size_t kFindingsShown = 10;
  if (found.suspects.empty()) {
    std::cout << "The bad commit has no regression against the good one, so there is nothing to look for.\n";
    return;
  }
  std::cout << fmt::format(
      "After {}, the first bad commit is{}:\n", counted(found.steps.size(), "step"),
      found.suspects.size() > 1 ? " one of these, which skipped commits keep from being told apart" : "");
  for (const std::string& commit : found.suspects) {
    const auto subject = repository.git({"log", "-1", "--no-show-signature", "--format=%s", commit, "--"});
    std::cout << fmt::format("    {:.12} {}\n", commit, printable(subject.value_or("")));
  }
  std::cout << '\n';
  for (const std::string& finding : first_few(found.findings, kFindingsShown))
    std::cout << printable(finding) << '\n';
  if (found.findings.size() > kFindingsShown)
    std::cout << "and " << found.findings.size() - kFindingsShown << " more\n";
}

Json bisection_json(const Bisection& found) {
  const auto step_json = [](const Bisection::Step& step) {
    return Json{{"commit", step.commit},
                {"verdict", step.verdict},
                {"rounds", step.rounds},
                {"details", step.details}};
  };
  return {{"first_bad_commit", or_null(found.suspects.size() == 1 ? Json(found.suspects.front()) : Json())},
          {"steps", found.steps.size()},
          {"suspects", found.suspects},
          {"findings", found.findings},
          {"tested", collect(found.steps, step_json)}};
}

}  // namespace

int bisect_command(Arguments arguments) {
  constexpr int64_t kRoundsWhenUnsure = 4;  // Times --rounds.
  CommandLine line("headroom bisect", "Finds the commit that caused a regression, in any git repository.",
                   "  headroom bisect v1.0 main --build 'make -j' -- ./bench --benchmark_out={out}\n"
                   "  headroom bisect HEAD~50 HEAD -- python3 attention.py\n"
                   "  headroom bisect v1.0 main --op decode --context 32K --gpu b200");
  BisectSettings settings;
  bool as_json = false;
  declare_format(line, "what to print (text)", as_json);
  ExperimentFlags flags(
      line, "GOOD and BAD: a branch, tag or commit without the regression, and a later one with it");
  declare_gates(line, settings.gates);
  if (!line.parse(arguments)) return kExitOk;
  flags.check("bisect takes a good and a bad revision, as in `headroom bisect v1.0 HEAD`");

  const Repository repository;
  settings.good = repository.resolve(flags.references()[0]);
  settings.bad = repository.resolve(flags.references()[1]);
  if (settings.good == settings.bad ||
      !repository.git({"merge-base", "--is-ancestor", settings.good, settings.bad})) {
    throw InputError(fmt::format(
        "{} is not an ancestor of {}; give the good revision first, or the two's `git merge-base`",
        in_quotes(flags.references()[0]), in_quotes(flags.references()[1])));
  }
  forget_git_environment();
  settings.rounds = flags.rounds();
  settings.most_rounds = flags.plans() ? 1 : kRoundsWhenUnsure * flags.rounds();
  settings.cache = flags.cache();
  settings.results = flags.new_results_folder(settings.good, settings.bad);
  std::filesystem::create_directories(settings.results);
  settings.experiment = flags.experiment(settings.results);

  const StopSignals signals;  // So that Ctrl-C removes the worktree.
  const Bisection found = bisect(repository, settings);
  std::cerr << "The results are in " << printable(settings.results.string()) << "\n\n";
  if (as_json) {
    std::cout << bisection_json(found).text() << '\n';
  } else {
    print_bisection(found, repository);
  }
  return found.suspects.empty() ? kExitOk : found.suspects.size() == 1 ? kExitFinding : kExitUnavailable;
}

}  // namespace headroom
