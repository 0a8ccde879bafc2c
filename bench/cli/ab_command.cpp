#include <iostream>

#include <fmt/core.h>
#include <unistd.h>

#include "analysis/result/output_file.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/quantity.hpp"
#include "bench/cases/build_info.hpp"
#include "bench/cases/gpu_file.hpp"
#include "bench/cases/selection.hpp"
#include "bench/cli/commands.hpp"
#include "bench/cli/compare_flags.hpp"
#include "bench/process/child_process.hpp"
#include "bench/process/file_claim.hpp"
#include "bench/process/revision.hpp"
#include "bench/runner/python.hpp"

namespace headroom {
namespace {

namespace fs = std::filesystem;

constexpr int kMostRounds = 100;

struct AbSettings {
  std::vector<std::string> references;
  int64_t rounds = 3;
  std::string gpu;  ///< Given to compare plans.
  std::string cache = default_cache_folder().string();
  std::string output;
  std::vector<std::string> cmake_options;
};

struct Contender {
  const char* label;
  fs::path program;
  Paths results;
};

void declare(CommandLine& line, AbSettings& settings) {
  line.words("revisions", "REF_A and REF_B: the base and the new branch, tag or commit", settings.references);
  line.option("--rounds", "N", "how many times each side runs (3)", [&](const std::string& text) {
    settings.rounds = require_within(parse_size(text), 1, kMostRounds);
  });
  line.option("--gpu", "NAME|FILE", "compare plans for this GPU, and run nothing",
              [&](const std::string& name) {
                choose_gpu(name);
                settings.gpu = name;
              });
  line.path("--build-cache", "FOLDER", "where worktrees and builds are kept (~/.cache/headroom)",
            settings.cache);
  line.option("--cmake-option", "OPTION", "configure both builds with this, as in --cmake-option=-GNinja",
              [&](const std::string& option) { settings.cmake_options.push_back(option); });
  line.path("-o,--output", "FOLDER", "a new folder to keep the results in (one in the cache)",
            settings.output);
}

/// Both sides are built as this program was, unless the user says otherwise.
std::vector<std::string> cmake_options_of(const AbSettings& settings) {
  std::vector<std::string> options{"-DHEADROOM_TESTS=OFF"};
  std::string architectures = base_context(Mode::measured, {}).architectures;
  std::ranges::replace(architectures, ',', ';');
  if (!settings.gpu.empty()) {
    options.emplace_back("-DHEADROOM_CUDA=OFF");
  } else if (!architectures.empty()) {
    options.push_back("-DCMAKE_CUDA_ARCHITECTURES=" + architectures);
  }
  options.insert(options.end(), settings.cmake_options.begin(), settings.cmake_options.end());
  return options;
}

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
    for (const char* side : {"base", "new"}) {
      for (int round = 1; round <= kMostRounds; ++round) {
        fs::remove(result(side, round));
        fs::remove(partial_path(result(side, round)));
      }
    }
  }

  [[nodiscard]] const fs::path& path() const { return path_; }
  [[nodiscard]] fs::path suite() const { return path_ / "suite.json"; }
  [[nodiscard]] fs::path result(const char* side, std::size_t round) const {
    return path_ / side / fmt::format("{}.json", round);
  }
  void finish() const { fs::remove(marker()); }

 private:
  [[nodiscard]] fs::path marker() const { return path_ / ".unfinished"; }

  fs::path path_;
  std::unique_ptr<FileClaim> claim_;
};

fs::path output_folder(const AbSettings& settings, const Revision& base, const Revision& next) {
  if (!settings.output.empty()) return settings.output;
  return fs::path(settings.cache) / "results" /
         fmt::format("{:.7}-{:.7}-{}-{}", base.commit(), next.commit(), std::time(nullptr), getpid());
}

/// Returns the exit code of a run that gave no result.
std::optional<int> run_once(Contender& contender, const std::vector<std::string>& arguments,
                            const ResultFolder& folder) {
  const fs::path result = folder.result(contender.label, contender.results.size() + 1);
  std::vector<std::string> command{contender.program.string()};
  command.insert(command.end(), arguments.begin(), arguments.end());
  command.insert(command.end(), {"-o", result.string()});
  const ExitStatus status = ChildProcess(command, {}).wait();
  if (status.signal != 0 || status.code > kExitFinding) {
    std::cerr << fmt::format("headroom: the {} side {}\n", contender.label, status.describe());
    return status.code == kExitBadInput ? kExitBadInput : kExitUnavailable;
  }
  contender.results.push_back(result);
  return std::nullopt;
}

}  // namespace

int ab_command(Arguments arguments) {
  CommandLine line("headroom ab", "Builds two git revisions, runs them in turn and compares them.",
                   "  headroom ab main HEAD --suite quick\n"
                   "  headroom ab main my-branch --op fmha --context 4K,16K --expect-kernel fmha\n"
                   "  headroom ab main HEAD --suite full --gpu b200");
  AbSettings settings;
  declare(line, settings);
  SelectionOptions options(line);
  options.add_device_options(line);
  CompareFlags flags(line);
  if (!line.parse(arguments)) return kExitOk;
  if (settings.references.size() != 2)
    throw InputError("ab takes two revisions, as in `headroom ab main HEAD`");

  Selection selection = options.selection();
  if (settings.gpu.empty()) settle_backends(selection);
  const Revision base(settings.references[0], settings.cache);
  const Revision next(settings.references[1], settings.cache);
  if (!output_of({"git", "--no-optional-locks", "status", "--porcelain", "--untracked-files=no"})
           .value_or("")
           .empty()) {
    std::cerr << "headroom: only commits are built; your uncommitted edits are in neither side\n";
  }
  forget_git_environment();

  // The cases are spelled out here, since a built-in suite may differ between the revisions.
  const ResultFolder folder(output_folder(settings, base, next));
  save_file(folder.suite(), [&](std::ostream& out) { out << to_suite_text(selection.cases); });
  const bool planning = !settings.gpu.empty();
  std::vector<std::string> run =
      setting_flags(planning ? Selection{.defects = selection.defects} : selection);
  run.insert(run.begin(), {planning ? "plan" : "run", "--suite", folder.suite().string()});
  if (planning) run.insert(run.end(), {"--gpu", settings.gpu});

  const std::vector<std::string> cmake_options = cmake_options_of(settings);
  std::array contenders{Contender{"base", base.build(cmake_options)},
                        Contender{"new", next.build(cmake_options)}};
  const int64_t rounds = planning ? 1 : settings.rounds;
  for (int64_t turn = 0; turn < 2 * rounds; ++turn) {
    Contender& contender = contenders.at((turn + 1) / 2 % 2);  // A B B A A B: a warming card favours neither.
    std::cerr << fmt::format("Round {} of {}, {} side\n", turn / 2 + 1, rounds, contender.label);
    if (const auto code = run_once(contender, run, folder)) return *code;
  }
  std::cerr << "The results are in " << printable(folder.path().string()) << "\n\n";
  const int code = flags.compare_sides(contenders[0].results, contenders[1].results);
  folder.finish();
  return code;
}

}  // namespace headroom
