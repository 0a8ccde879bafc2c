#include "bench/cli/experiment_flags.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <unistd.h>

#include "analysis/collect.hpp"
#include "analysis/result/output_file.hpp"
#include "analysis/text/quantity.hpp"
#include "bench/cases/build_info.hpp"
#include "bench/cases/gpu_file.hpp"
#include "bench/process/recorded_run.hpp"
#include "bench/runner/python.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {

ExperimentFlags::ExperimentFlags(CommandLine& line, const std::string& revisions_help) {
  line.words("revisions", revisions_help + "; . is your uncommitted work", references_);
  line.option("--build", "CMD", "a shell command that builds a worktree, for the command after --",
              given_.build_command);
  line.option("--step", "RANGE", "for a command that is recorded: the NVTX range of one token", given_.step);
  line.option("--rounds", "N", "how many times each side runs (3)", [this](const std::string& text) {
    rounds_ = require_within(parse_size(text), 1, kMostRounds);
  });
  line.option("--gpu", "NAME|FILE", "compare plans for this GPU, and run nothing",
              [this](const std::string& name) {
                choose_gpu(name);
                gpu_ = name;
              });
  line.path("--build-cache", "FOLDER", "where worktrees and builds are kept (~/.cache/headroom)", cache_);
  line.option("--cmake-option", "OPTION",
              "configure Headroom's builds with this, as in --cmake-option=-GNinja",
              [this](const std::string& option) { given_.cmake_options.push_back(option); });
  line.command(given_.command);
  cases_.emplace(line).add_device_options(line);
}

void ExperimentFlags::check(const std::string& usage) {
  if (references_.size() != 2) throw InputError(usage);
  if (given_.command.empty()) {
    if (!given_.build_command.empty() || !given_.step.empty())
      throw InputError("--build and --step need a command to measure, after --");
    selection_ = cases_->selection();
    if (!plans()) settle_backends(selection_);
    return;
  }
  if (cases_->gives_any() || plans() || !given_.cmake_options.empty())
    throw InputError("give a command, or else Headroom's own cases, --gpu and --cmake-option, not both");
  if (given_.has_out() && !given_.step.empty())
    throw InputError("--step is for a command that is recorded, and so has no {out}");
  if (!given_.has_out() && !std::filesystem::exists(injection_library()))
    throw UnavailableError(why_unrecorded(Recording()) +
                           "; a command that writes its own result to {out} is not recorded");
}

Experiment ExperimentFlags::experiment(const std::filesystem::path& folder) const {
  Experiment experiment = given_;
  if (!experiment.command.empty()) return experiment;

  // The cases are spelled out, since a built-in suite may differ between the revisions.
  const std::filesystem::path suite = folder / "suite.json";
  save_file(suite, [&](std::ostream& out) { out << to_suite_text(selection_.cases); });
  std::vector<std::string>& run = experiment.arguments =
      setting_flags(plans() ? Selection{.defects = selection_.defects} : selection_);
  run.insert(run.begin(), {plans() ? "plan" : "run", "--suite", suite.string()});
  if (plans()) run.insert(run.end(), {"--gpu", gpu_});

  // Every revision is built as this program was, unless the user says otherwise.
  std::string architectures = base_context(Mode::measured, {}).architectures;
  std::ranges::replace(architectures, ',', ';');
  std::vector<std::string>& options = experiment.cmake_options = {"-DHEADROOM_TESTS=OFF"};
  if (plans()) {
    options.emplace_back("-DHEADROOM_CUDA=OFF");
  } else if (!architectures.empty()) {
    options.push_back("-DCMAKE_CUDA_ARCHITECTURES=" + architectures);
  }
  append(options, given_.cmake_options);
  return experiment;
}

std::filesystem::path ExperimentFlags::new_results_folder(const std::string& base,
                                                          const std::string& next) const {
  return std::filesystem::path(cache_) / "results" /
         fmt::format("{:.7}-{:.7}-{}-{}", base, next, std::time(nullptr), getpid());
}

}  // namespace headroom
