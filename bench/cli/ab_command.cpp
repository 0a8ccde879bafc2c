#include <iostream>

#include <fmt/core.h>
#include <unistd.h>

#include "analysis/result/output_file.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/quantity.hpp"
#include "bench/cases/build_info.hpp"
#include "bench/cases/gpu_file.hpp"
#include "bench/cases/selection.hpp"
#include "bench/cli/child_process.hpp"
#include "bench/cli/commands.hpp"
#include "bench/cli/compare_flags.hpp"
#include "bench/cli/revision.hpp"

namespace headroom {
namespace {

namespace fs = std::filesystem;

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
  line.option("--rounds", "N", "how many times each side runs (3)",
              [&](const std::string& text) { settings.rounds = require_within(parse_size(text), 1, 100); });
  line.option("--gpu", "NAME|FILE", "compare plans for this GPU, and run nothing",
              [&](const std::string& name) {
                choose_gpu(name);
                settings.gpu = name;
              });
  line.option("--build-cache", "FOLDER", "where worktrees and builds are kept (~/.cache/headroom)",
              settings.cache);
  line.option("--cmake-option", "OPTION", "configure both builds with this, as in --cmake-option=-GNinja",
              [&](const std::string& option) { settings.cmake_options.push_back(option); });
  line.option("-o,--output", "FOLDER", "a new folder to keep the results in (one in the cache)",
              settings.output);
}

/// Both sides are built as this program was, unless the user says otherwise.
std::vector<std::string> cmake_options_of(const AbSettings& settings) {
  std::vector<std::string> options{"-DHEADROOM_TESTS=OFF"};
  std::string architectures = base_context(Mode::measured, {}).architectures;
  std::replace(architectures.begin(), architectures.end(), ',', ';');
  if (!settings.gpu.empty()) {
    options.emplace_back("-DHEADROOM_CUDA=OFF");
  } else if (!architectures.empty()) {
    options.push_back("-DCMAKE_CUDA_ARCHITECTURES=" + architectures);
  }
  options.insert(options.end(), settings.cmake_options.begin(), settings.cmake_options.end());
  return options;
}

fs::path output_folder(const AbSettings& settings, const Revision& base, const Revision& next) {
  if (settings.output.empty()) {
    return fs::path(settings.cache) / "results" /
           fmt::format("{:.7}-{:.7}-{}-{}", base.commit(), next.commit(), std::time(nullptr), getpid());
  }
  if (fs::exists(settings.output) && !fs::is_empty(settings.output)) {
    throw InputError(fmt::format("{} is not empty, and earlier runs would mix with these; give a new folder",
                                 settings.output));
  }
  return settings.output;
}

/// Returns the exit code of a run that gave no result.
std::optional<int> run_once(Contender& contender, const std::vector<std::string>& arguments,
                            const fs::path& folder) {
  const fs::path result = folder / contender.label / fmt::format("{}.json", contender.results.size() + 1);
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

  const Selection selection = options.selection();
  const Revision base(settings.references[0], settings.cache);
  const Revision next(settings.references[1], settings.cache);
  if (!output_of({"git", "--no-optional-locks", "status", "--porcelain", "--untracked-files=no"})
           .value_or("")
           .empty()) {
    std::cerr << "headroom: only commits are built; your uncommitted edits are in neither side\n";
  }

  // The cases are spelled out here, since a built-in suite may differ between the revisions.
  const fs::path folder = output_folder(settings, base, next);
  save_file(folder / "suite.json", [&](std::ostream& out) { out << to_suite_text(selection.cases); });
  const bool planning = !settings.gpu.empty();
  std::vector<std::string> run =
      setting_flags(planning ? Selection{.defects = selection.defects} : selection);
  run.insert(run.begin(), {planning ? "plan" : "run", "--suite", (folder / "suite.json").string()});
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
  std::cerr << "The results are in " << printable(folder.string()) << "\n\n";
  return flags.compare_sides(contenders[0].results, contenders[1].results);
}

}  // namespace headroom
