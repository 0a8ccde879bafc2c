#include "bench/runner/experiment.hpp"

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <thread>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include "analysis/read/read.hpp"
#include "analysis/text/environment.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"
#include "bench/process/child_process.hpp"
#include "bench/process/stop_signals.hpp"

namespace headroom {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kOutPlace = "{out}";
constexpr int kCannotTestCode = 125;  ///< As for `git bisect run`.

std::string short_hash(const std::string& text) {
  return fmt::format("{:08x}", std::hash<std::string>{}(text) >> 32U);
}

ExitStatus run_logged(const std::vector<std::string>& command, const fs::path& folder, const fs::path& log) {
  const ExitStatus status =
      ChildProcess(command, {.output = log, .errors_to_output = true, .folder = folder}).wait();
  StopSignals::throw_if_pending();
  return status;
}

/// Whether a command's ending is one that its result file accounts for.
bool result_explains(const ExitStatus& status, const fs::path& result) {
  bool any_row_failed = false;
  try {
    const FileInfo file =
        read_rows(result, [&](const Row& row) { any_row_failed |= is_failure(row.status); });
    return status.succeeded() || any_row_failed || (file.producer == Producer::headroom && status.code == 1);
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace

bool Experiment::has_out() const { return joined(command).find(kOutPlace) != std::string::npos; }

// Each set of options has a build of its own, so that one cannot linger in CMake's cache and affect the next.
fs::path Checkout::cmake_folder() const {
  return folder_ / ("build-" + short_hash(joined(experiment_.cmake_options)));
}

Checkout Checkout::cached(const Experiment& experiment, const Repository& repository,
                          const std::string& commit, const std::string& label, const fs::path& cache) {
  // The user's build writes into the worktree, so each build command has its own.
  const bool is_ours = experiment.command.empty();
  const fs::path folder = fs::absolute(cache) / (commit.substr(0, 12) +
                                                 (is_ours ? "" : "-" + short_hash(experiment.build_command)));
  fs::create_directories(folder);
  const Descriptor lock(open((folder / "lock").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666),
                        "lock the cache");
  flock(lock.get(), LOCK_EX);  // CI jobs share a cache, and most of them want the same base.

  // The user's build runs every time: it may install something, or depend on more than the commit.
  Checkout checkout(experiment, folder);
  const fs::path done = checkout.cmake_folder() / "done";
  const bool is_built =
      is_ours && fs::exists(done) && fs::exists(checkout.cmake_folder() / "bin" / "headroom");
  std::cerr << fmt::format("{} {} in {}\n", is_built ? "Found" : "Building", in_quotes(label),
                           printable(folder.string()));
  if (is_built) return checkout;
  if (!fs::exists(folder / "checked-out")) {
    repository.add_worktree(checkout.worktree(), commit);
    std::ofstream(folder / "checked-out").flush();
  } else if (!is_ours && !git_in(checkout.worktree(), {"checkout", "--force", "--detach", commit, "--"})) {
    repository.add_worktree(checkout.worktree(),
                            commit);  // The last build may have edited the sources, or worse.
  }
  if (const auto failure = checkout.build())
    throw UnavailableError(fmt::format("cannot build {}: {}", in_quotes(label), *failure));
  if (is_ours) std::ofstream(done).flush();
  return checkout;
}

std::optional<std::string> Checkout::build() const {
  std::vector<std::vector<std::string>> steps;
  if (experiment_.command.empty()) {
    const std::string cores = std::to_string(std::max(1U, std::thread::hardware_concurrency()));
    steps = {{"cmake", "-S", worktree().string(), "-B", cmake_folder().string()},
             {"cmake", "--build", cmake_folder().string(), "--parallel",
              environment_or("CMAKE_BUILD_PARALLEL_LEVEL", cores)}};
    append(steps.front(), experiment_.cmake_options);
  } else if (!experiment_.build_command.empty()) {
    steps.push_back({"sh", "-c", experiment_.build_command});
  }
  const fs::path log = folder_ / "build.log";
  fs::remove(log);
  for (const std::vector<std::string>& step : steps) {
    const ExitStatus status = run_logged(step, experiment_.command.empty() ? "" : worktree(), log);
    if (!status.succeeded()) return fmt::format("the build {}; see {}", status.describe(), log.string());
  }
  return std::nullopt;
}

RunEnding Checkout::run(const fs::path& result) const {
  fs::create_directories(result.parent_path());
  return experiment_.command.empty() ? run_cases(result) : run_command(fs::absolute(result));
}

RunEnding Checkout::run_cases(const fs::path& result) const {
  std::vector<std::string> command = experiment_.arguments;
  command.insert(command.begin(), (cmake_folder() / "bin" / "headroom").string());
  command.insert(command.end(), {"-o", result.string()});
  const ExitStatus status = ChildProcess(command, {}).wait();
  StopSignals::throw_if_pending();
  if (status.signal == 0 && status.code <= 1) return {};
  return {status.code == 2 ? RunEnding::Kind::refused : RunEnding::Kind::unmeasured, status.describe()};
}

RunEnding Checkout::run_command(const fs::path& result) const {
  std::vector<std::string> command = experiment_.command;
  if (experiment_.has_out()) {
    const std::string path = result.string();
    for (std::string& word : command) {
      const bool is_in_script =
          word.find(kOutPlace) != std::string::npos && word.find(' ') != std::string::npos;
      if (is_in_script && shell_word(path) != path) {
        throw InputError(
            fmt::format("a shell would misread {} where {{out}} is inside a script; give -o a plainer path",
                        in_quotes(path)));
      }
      replace_all(word, kOutPlace, path);
    }
  } else {
    command.insert(command.begin(),
                   {fs::read_symlink("/proc/self/exe").string(), "record", "-o", result.string(), "--"});
    if (!experiment_.step.empty()) command.insert(command.begin() + 2, {"--step", experiment_.step});
  }
  const fs::path log = fs::path(result).replace_extension(".log");
  fs::remove(log);
  ExitStatus status;
  try {
    status = run_logged(command, worktree(), log);
  } catch (const Interrupted&) {
    throw;
  } catch (const UnavailableError& error) {
    return {RunEnding::Kind::unmeasured, fmt::format("could not be run: {}", error.what())};
  }
  if (result_explains(status, result)) return {};
  const char* problem = status.succeeded()      ? ", but left no readable result in {out}"
                        : experiment_.has_out() ? ""
                                                : " while recording";
  const bool failed = experiment_.has_out() && !status.succeeded() && status.code != kCannotTestCode;
  return {failed ? RunEnding::Kind::failed : RunEnding::Kind::unmeasured,
          fmt::format("{}{}; see {}", status.describe(), problem, log.string()),
          {status.code, status.signal}};
}

fs::path default_cache_folder() {
  const fs::path home = environment_or("HOME");
  return fs::path(environment_or("XDG_CACHE_HOME", home / ".cache")) / "headroom";
}

}  // namespace headroom
