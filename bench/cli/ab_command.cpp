#include <iostream>

#include <fmt/core.h>

#include "analysis/result/output_file.hpp"
#include "analysis/text/escape.hpp"
#include "bench/cli/commands.hpp"
#include "bench/cli/compare_flags.hpp"
#include "bench/cli/experiment_flags.hpp"
#include "bench/process/file_claim.hpp"

namespace headroom {
namespace {

namespace fs = std::filesystem;

constexpr std::array kSideLabels{"base", "new"};

/// The folder for the results. It is marked as unfinished until they have been compared, so that after a
/// failure the same command can be run again.
class ResultFolder {
 public:
  explicit ResultFolder(fs::path path) : path_(std::move(path)) {
    if (is_stream(path_) || fs::is_regular_file(path_))
      throw InputError(
          fmt::format("ab writes a folder of results, and {} is not a folder", in_quotes(path_.string())));
    if (fs::exists(path_) && !fs::is_empty(path_) && !fs::exists(marker())) {
      throw InputError(fmt::format(
          "{} is not empty, and earlier runs would mix with these; give a new folder", path_.string()));
    }
    save_file(marker(), [](std::ostream&) {});
    claim_ = FileClaim::try_to_take(marker());
    if (!claim_)
      throw InputError(fmt::format("another ab is writing to {}; give a new folder", path_.string()));
    for (const char* side : kSideLabels) {
      for (int round = 1; round <= kMostRounds; ++round) {
        fs::remove(result(side, round));
        fs::remove(partial_path(result(side, round)));
      }
    }
  }

  [[nodiscard]] const fs::path& path() const { return path_; }
  [[nodiscard]] fs::path result(const char* side, std::size_t round) const {
    return path_ / side / fmt::format("{}.json", round);
  }
  void finish() const { fs::remove(marker()); }

 private:
  [[nodiscard]] fs::path marker() const { return path_ / ".unfinished"; }

  fs::path path_;
  std::unique_ptr<FileClaim> claim_;
};

/// A command that fails on the new side alone is a regression.
int exit_code_without_result(const RunEnding& ending, bool is_new_side) {
  if (ending.kind == RunEnding::Kind::refused) return kExitBadInput;
  return ending.kind == RunEnding::Kind::failed && is_new_side ? kExitFinding : kExitUnavailable;
}

}  // namespace

int ab_command(Arguments arguments) {
  CommandLine line("headroom ab",
                   "Builds two revisions of any git repository, runs them in turn and compares them.",
                   "  headroom ab main . --build 'make -j' -- ./bench --benchmark_out={out}\n"
                   "  headroom ab main HEAD -- python3 attention.py\n"
                   "  headroom ab main my-branch --op fmha --context 4K,16K --expect-kernel fmha\n"
                   "  headroom ab main HEAD --suite full --gpu b200");
  std::string output;
  line.path("-o,--output", "FOLDER", "a new folder to keep the results in (one in the cache)", output);
  ExperimentFlags flags(line, "REF_A and REF_B: the base and the new branch, tag or commit");
  CompareFlags gates(line);
  if (!line.parse(arguments)) return kExitOk;
  flags.check("ab takes two revisions, as in `headroom ab main HEAD`");

  const Repository repository;
  const std::vector<std::string>& references = flags.references();
  const std::array commits{repository.resolve(references[0]), repository.resolve(references[1])};
  if (std::ranges::count(references, kUncommitted) == 0 && repository.has_uncommitted_edits())
    std::cerr << "headroom: your uncommitted edits are in neither side; the revision . has them\n";
  forget_git_environment();

  const ResultFolder folder(output.empty() ? flags.new_results_folder(commits[0], commits[1])
                                           : fs::path(output));
  const Experiment experiment = flags.experiment(folder.path());
  const auto check_out = [&](std::size_t side) {
    return Checkout::cached(experiment, repository, commits.at(side), references[side], flags.cache());
  };
  const std::array checkouts{check_out(0), check_out(1)};
  std::array<Paths, 2> results;
  for (int64_t turn = 0; turn < 2 * flags.rounds(); ++turn) {
    const std::size_t side = side_of_turn(turn);
    const char* label = kSideLabels.at(side);
    std::cerr << fmt::format("Round {} of {}, {} side\n", turn / 2 + 1, flags.rounds(), label);
    const RunEnding ending =
        checkouts.at(side).run(results.at(side).emplace_back(folder.result(label, turn / 2 + 1)));
    if (ending.kind == RunEnding::Kind::measured) continue;
    std::cerr << fmt::format("headroom: the {} side {}\n", label, printable(ending.message));
    return exit_code_without_result(ending, side == 1);
  }
  std::cerr << "The results are in " << printable(folder.path().string()) << "\n\n";
  const int code = gates.compare_sides(results[0], results[1]);
  folder.finish();
  return code;
}

}  // namespace headroom
