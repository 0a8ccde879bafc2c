#pragma once

#include <array>
#include <set>

#include "bench/process/repository.hpp"

namespace headroom {

enum class Mark { good, bad, skip };
inline constexpr std::array kMarkNames{"good", "bad", "skip"};
inline const char* to_string(Mark mark) { return kMarkNames.at(static_cast<std::size_t>(mark)); }

/// A session of `git bisect`, in a worktree of its own that is removed with it.
class GitBisection {
 public:
  /// `good` must be an ancestor of `bad`. Throws UnavailableError, as the other members do, if git fails.
  GitBisection(const Repository& repository, std::filesystem::path worktree, const std::string& good,
               const std::string& bad);
  GitBisection(const GitBisection&) = delete;
  GitBisection& operator=(const GitBisection&) = delete;
  ~GitBisection();

  /// The commits that may still be the first bad one, newest first.
  [[nodiscard]] std::vector<std::string> suspects() const;

  /// Checks out the commit to test next. Nothing once there is one suspect, or only skipped ones are left.
  std::optional<std::string> check_out_next();

  void mark(const std::string& commit, Mark verdict);

 private:
  std::string must(const std::vector<std::string>& arguments) const;  // NOLINT(modernize-use-nodiscard)

  const Repository& repository_;
  std::filesystem::path worktree_;
  std::set<std::string> judged_;
};

}  // namespace headroom
