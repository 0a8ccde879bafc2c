#include "bench/process/repository.hpp"

#include <cstdlib>

#include <fmt/core.h>
#include <unistd.h>

#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"
#include "bench/process/child_process.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {
namespace {

namespace fs = std::filesystem;

/// The user's hooks are for the user's own checkouts, so none is run.
std::optional<std::string> run_git(const char* option, const std::string& place,
                                   const std::vector<std::string>& arguments) {
  std::vector<std::string> command{"git", "-c", "core.hooksPath=/dev/null", option, place};
  append(command, arguments);
  return output_of(command);
}

}  // namespace

Repository::Repository() : git_folder_(output_of({"git", "rev-parse", "--absolute-git-dir"}).value_or("")) {
  if (git_folder_.empty())
    throw InputError(
        "revisions are those of the git repository around the current folder, and it is in none");
}

std::optional<std::string> Repository::git(const std::vector<std::string>& arguments) const {
  return run_git("--git-dir", git_folder_, arguments);
}

std::optional<std::string> git_in(const fs::path& worktree, const std::vector<std::string>& arguments) {
  return run_git("-C", worktree.string(), arguments);
}

std::string Repository::resolve(const std::string& reference) const {
  if (reference == kUncommitted) return snapshot();
  const auto commit = git({"rev-parse", "--verify", "--quiet", "--end-of-options", reference + "^{commit}"});
  if (!commit)
    throw InputError(
        fmt::format("{} is not a commit, branch or tag of this repository", in_quotes(reference)));
  return *commit;
}

bool Repository::has_uncommitted_edits() const {
  return !output_of({"git", "--no-optional-locks", "status", "--porcelain", "--untracked-files=no"})
              .value_or("")
              .empty();
}

// The files are staged in a copy of the index, and committed on no branch. The author and the date are fixed,
// so the same files give the same commit, whose build is then found in the cache.
std::string Repository::snapshot() const {
  if (!output_of({"git", "submodule", "--quiet", "foreach", "--recursive", "git status --porcelain"})
           .value_or("")
           .empty())
    throw InputError(
        "a submodule has uncommitted work, which git cannot take a copy of; commit it there first");
  const fs::path index = output_of({"git", "rev-parse", "--git-path", "index"}).value_or("");
  const fs::path copy = fs::path(git_folder_) / fmt::format("headroom-index-{}", getpid());
  if (fs::exists(index)) {
    fs::copy_file(index, copy, fs::copy_options::overwrite_existing);
    fs::last_write_time(copy, fs::last_write_time(index));  // Git distrusts entries as new as the index.
  }
  const auto with_copy = [&](std::vector<std::string> words) {
    words.insert(words.begin(), {"git", "-c", "core.hooksPath=/dev/null"});
    for (const char* role : {"AUTHOR", "COMMITTER"}) {
      for (const char* field : {"NAME=headroom", "EMAIL=headroom", "DATE=2000-01-01T00:00:00Z"})
        words.insert(words.begin(), fmt::format("GIT_{}_{}", role, field));
    }
    words.insert(words.begin(), {"env", "GIT_INDEX_FILE=" + copy.string()});
    return output_of(words);
  };
  with_copy(
      {"update-index", "-q", "--really-refresh"});  // Notices edits to files that are assumed unchanged.
  const auto tree = with_copy({"add", "--all", ":/"}) ? with_copy({"write-tree"}) : std::nullopt;
  fs::remove(copy);
  const auto commit =
      tree ? with_copy({"commit-tree", "--no-gpg-sign", "-p", "HEAD", "-m", "Uncommitted work", *tree})
           : std::nullopt;
  if (!commit)
    throw InputError("git cannot take a copy of the uncommitted work; commit it, and name the commit");
  return *commit;
}

void Repository::add_worktree(const fs::path& folder, const std::string& commit) const {
  fs::remove_all(folder);
  if (!git({"worktree", "add", "--force", "--force", "--detach", folder.string(), commit}))
    throw UnavailableError(fmt::format("git cannot check out {:.12} in {}", commit, folder.string()));
}

void forget_git_environment() {
  for (const std::string& name :
       split(output_of({"git", "rev-parse", "--local-env-vars"}).value_or(""), '\n')) {
    if (!name.starts_with("GIT_CONFIG_"))
      unsetenv(name.c_str());  // Those hold settings, such as safe.directory.
  }
}

}  // namespace headroom
