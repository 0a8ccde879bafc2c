#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace headroom {

/// A commit of the repository around the current folder, built in a cached git worktree. The user's own
/// files, index and branch are never touched.
class Revision {
 public:
  /// Throws InputError if this is no repository, or `reference` names no commit of it.
  Revision(const std::string& reference, const std::filesystem::path& cache);

  /// Checks it out and builds it, unless that was done before. Returns its `headroom`. Throws
  /// UnavailableError.
  [[nodiscard]] std::filesystem::path build(const std::vector<std::string>& cmake_options) const;

  [[nodiscard]] const std::string& commit() const { return commit_; }

 private:
  void step(const std::vector<std::string>& command) const;

  std::string reference_;
  std::string git_folder_;
  std::string commit_;
  std::filesystem::path folder_;
};

/// Removes from our environment the variables that tie git to one repository, work tree or index. Git sets
/// them for its hooks, and a checkout or a build that inherited them would act on the user's own index. Call
/// it once each Revision is made, while there is one thread.
void forget_git_environment();

/// $XDG_CACHE_HOME/headroom, or ~/.cache/headroom.
std::filesystem::path default_cache_folder();

}  // namespace headroom
