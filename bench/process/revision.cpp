#include "bench/process/revision.hpp"

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <thread>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"
#include "bench/process/child_process.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {
namespace {

namespace fs = std::filesystem;

std::string find_git_folder() {
  const auto folder = output_of({"git", "rev-parse", "--absolute-git-dir"});
  if (!folder) {
    throw InputError(
        "ab builds revisions of the git repository that it is run in, and this folder is in none");
  }
  return *folder;
}

std::string resolve(const std::string& reference) {
  const auto commit =
      output_of({"git", "rev-parse", "--verify", "--quiet", "--end-of-options", reference + "^{commit}"});
  if (!commit)
    throw InputError(
        fmt::format("{} is not a commit, branch or tag of this repository", in_quotes(reference)));
  return *commit;
}

}  // namespace

Revision::Revision(const std::string& reference, const fs::path& cache)
    : reference_(reference),
      git_folder_(find_git_folder()),
      commit_(resolve(reference)),
      folder_(fs::absolute(cache) / commit_.substr(0, 12)) {}

void Revision::step(const std::vector<std::string>& command) const {
  const fs::path log = folder_ / "build.log";
  const ExitStatus status = ChildProcess(command, {.output = log, .errors_to_output = true}).wait();
  if (status.succeeded()) return;
  throw UnavailableError(fmt::format("cannot build {}: {} {}; see {}", in_quotes(reference_), command.front(),
                                     status.describe(), log.string()));
}

fs::path Revision::build(const std::vector<std::string>& cmake_options) const {
  fs::create_directories(folder_);
  const Descriptor lock(open((folder_ / "lock").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666),
                        "lock the cache");
  flock(lock.get(), LOCK_EX);  // CI jobs share a cache, and most of them want the same base.

  // Each set of options has a build of its own, so that one cannot linger in CMake's cache and affect the
  // next.
  const fs::path source = folder_ / "source";
  const fs::path build =
      folder_ / fmt::format("build-{:08x}", std::hash<std::string>{}(joined(cmake_options)) >> 32U);
  fs::path program = build / "bin" / "headroom";
  const bool cached = fs::exists(build / "done") && fs::exists(program);
  std::cerr << fmt::format("{} {} in {}\n", cached ? "Found" : "Building", in_quotes(reference_),
                           printable(folder_.string()));
  if (cached) return program;

  fs::remove(folder_ / "build.log");
  if (!fs::exists(folder_ / "checked-out")) {
    fs::remove_all(source);  // What an interrupted checkout left.
    step({"git", "--git-dir", git_folder_, "worktree", "add", "--force", "--force", "--detach",
          source.string(), commit_});
    std::ofstream(folder_ / "checked-out").flush();
  }
  std::vector<std::string> configure{"cmake", "-S", source.string(), "-B", build.string()};
  configure.insert(configure.end(), cmake_options.begin(), cmake_options.end());
  step(configure);
  const char* jobs = std::getenv("CMAKE_BUILD_PARALLEL_LEVEL");
  step({"cmake", "--build", build.string(), "--parallel",
        jobs != nullptr ? jobs : std::to_string(std::max(1U, std::thread::hardware_concurrency()))});
  std::ofstream(build / "done").flush();
  return program;
}

void forget_git_environment() {
  for (const std::string& name :
       split(output_of({"git", "rev-parse", "--local-env-vars"}).value_or(""), '\n')) {
    if (!name.starts_with("GIT_CONFIG_"))
      unsetenv(name.c_str());  // Those hold settings, such as safe.directory.
  }
}

fs::path default_cache_folder() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  if (cache != nullptr && *cache != '\0') return fs::path(cache) / "headroom";
  const char* home = std::getenv("HOME");
  return home != nullptr ? fs::path(home) / ".cache" / "headroom" : fs::path(".cache") / "headroom";
}

}  // namespace headroom
