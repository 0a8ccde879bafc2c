#pragma once

// The user's git repository. Commits are checked out in worktrees of our own, so the user's files, index and
// branch are never touched.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace headroom {

/// As a revision: the files as they are now, with uncommitted edits and any new files that git does not
/// ignore.
inline constexpr std::string_view kUncommitted = ".";

class Repository {
 public:
  /// The one around the current folder. Throws InputError if there is none.
  Repository();

  /// The commit of a branch, a tag, a hash or `kUncommitted`. Throws InputError.
  [[nodiscard]] std::string resolve(const std::string& reference) const;
  [[nodiscard]] bool has_uncommitted_edits() const;

  /// What a git command prints, or nothing if it fails.
  [[nodiscard]] std::optional<std::string> git(const std::vector<std::string>& arguments) const;

  /// Checks a commit out in `folder`, which is emptied first. Throws UnavailableError.
  void add_worktree(const std::filesystem::path& folder, const std::string& commit) const;

 private:
  [[nodiscard]] std::string snapshot() const;

  std::string git_folder_;
};

/// As `Repository::git`, in one of our worktrees.
std::optional<std::string> git_in(const std::filesystem::path& worktree,
                                  const std::vector<std::string>& arguments);

/// Removes from our environment the variables that tie git to one repository, work tree or index. Git sets
/// them for its hooks, and a checkout or a build that inherited them would act on the user's own index. Call
/// it once the revisions are resolved, while there is one thread.
void forget_git_environment();

}  // namespace headroom
