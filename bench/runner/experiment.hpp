#pragma once

// How `ab` and `bisect` build a commit and measure it: with the user's own commands, or as Headroom's cases.

#include "bench/process/repository.hpp"

namespace headroom {

struct Experiment {
  std::string build_command;         ///< For a shell. It may be empty.
  std::vector<std::string> command;  ///< The user's. If it is empty, the commit is built as Headroom is.
  std::string step;                  ///< The NVTX range of one token, if the command is recorded.
  std::vector<std::string> cmake_options;
  std::vector<std::string> arguments;  ///< For the commit's own `headroom`.

  /// Whether the command writes its own result file, and so is not recorded.
  [[nodiscard]] bool has_out() const;
};

/// How one run ended.
struct RunEnding {
  enum class Kind {
    measured,    ///< There is a result, in which cases may have failed.
    failed,      ///< The user's command failed, and left no result that says so.
    unmeasured,  ///< It could not be run here.
    refused,     ///< Headroom took its arguments for bad input.
  };
  Kind kind = Kind::measured;
  std::string message;
  std::pair<int, int> code_and_signal;  ///< Of a command that failed.
};

/// A folder with a worktree in it, and beside that the worktree's builds and its build log.
class Checkout {
 public:
  Checkout(const Experiment& experiment, std::filesystem::path folder)
      : experiment_(experiment), folder_(std::move(folder)) {}

  /// A commit in the cache, checked out and built unless that was done before. Throws UnavailableError.
  static Checkout cached(const Experiment& experiment, const Repository& repository,
                         const std::string& commit, const std::string& label,
                         const std::filesystem::path& cache);

  [[nodiscard]] std::filesystem::path worktree() const { return folder_ / "source"; }

  /// Builds what the worktree holds now. Returns why that failed, if it did.
  [[nodiscard]] std::optional<std::string> build() const;

  /// What the user's command prints goes to a log beside `result`.
  [[nodiscard]] RunEnding run(const std::filesystem::path& result) const;

 private:
  [[nodiscard]] std::filesystem::path cmake_folder() const;
  [[nodiscard]] RunEnding run_cases(const std::filesystem::path& result) const;
  [[nodiscard]] RunEnding run_command(const std::filesystem::path& result) const;

  const Experiment& experiment_;
  std::filesystem::path folder_;
};

/// Which side has turn number `turn`: 0 1 1 0 0 1, so that a card that is warming up favours neither.
constexpr std::size_t side_of_turn(int64_t turn) { return (turn + 1) / 2 % 2; }

/// $XDG_CACHE_HOME/headroom, or ~/.cache/headroom.
std::filesystem::path default_cache_folder();

}  // namespace headroom
