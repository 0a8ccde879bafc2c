#include "bench/process/git_bisection.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "analysis/text/names.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {

GitBisection::GitBisection(const Repository& repository, std::filesystem::path worktree,
                           const std::string& good, const std::string& bad)
    : repository_(repository), worktree_(std::move(worktree)), judged_{good, bad} {
  repository_.add_worktree(worktree_, bad);
  must({"bisect", "start", "--no-checkout", bad, good, "--"});
}

GitBisection::~GitBisection() {
  try {
    static_cast<void>(repository_.git({"worktree", "remove", "--force", "--force", worktree_.string()}));
  } catch (const UnavailableError&) {  // After Ctrl-C, `git worktree prune` forgets what is removed here.
    std::error_code ignored;
    std::filesystem::remove_all(worktree_, ignored);
  }
}

std::string GitBisection::must(const std::vector<std::string>& arguments) const {
  const std::optional<std::string> output = git_in(worktree_, arguments);
  if (!output)
    throw UnavailableError(fmt::format("`git {}` failed in {}", joined(arguments, " "), worktree_.string()));
  return *output;
}

// The state is read from git's references, since its messages change with its version and language.
std::vector<std::string> GitBisection::suspects() const {
  return split(
      must({"rev-list", "--topo-order", "refs/bisect/bad", "--not", "--glob=refs/bisect/good-*", "--"}),
      '\n');
}

std::optional<std::string> GitBisection::check_out_next() {
  std::vector<std::string> untested = suspects();
  std::erase_if(untested, [&](const std::string& commit) { return judged_.contains(commit); });
  if (untested.empty()) return std::nullopt;
  std::string commit = must({"rev-parse", "BISECT_HEAD"});
  if (std::ranges::count(untested, commit) == 0) commit = untested.front();
  must({"checkout", "--force", "--detach", commit, "--"});
  // Builds stay incremental, but Python dates its caches to the second, and may miss so quick a change.
  must({"clean", "-fdxq", "--", "*.pyc"});
  return commit;
}

void GitBisection::mark(const std::string& commit, Mark verdict) {
  judged_.insert(commit);
  // Git exits with an error when only skipped commits are left, and has noted the verdict all the same.
  git_in(worktree_, {"bisect", to_string(verdict), commit});
}

}  // namespace headroom
