#pragma once

#include "bench/cases/selection.hpp"
#include "bench/runner/experiment.hpp"

namespace headroom {

inline constexpr int64_t kMostRounds = 100;

/// The options that `ab` and `bisect` share: two revisions, and how to build and measure one.
class ExperimentFlags {
 public:
  ExperimentFlags(CommandLine& line, const std::string& revisions_help);
  ExperimentFlags(const ExperimentFlags&) = delete;
  ExperimentFlags& operator=(const ExperimentFlags&) = delete;

  /// Call it once the line is parsed. Throws InputError, with `usage` if there are not two revisions.
  void check(const std::string& usage);

  /// The cases, if there are any, are written to a suite in `folder`.
  [[nodiscard]] Experiment experiment(const std::filesystem::path& folder) const;

  [[nodiscard]] const std::vector<std::string>& references() const { return references_; }
  [[nodiscard]] const std::string& cache() const { return cache_; }
  /// A plan is the same every time, so it is made once.
  [[nodiscard]] bool plans() const { return !gpu_.empty(); }
  [[nodiscard]] int64_t rounds() const { return plans() ? 1 : rounds_; }

  /// A folder in the cache that no other process uses.
  [[nodiscard]] std::filesystem::path new_results_folder(const std::string& base,
                                                         const std::string& next) const;

 private:
  std::vector<std::string> references_;
  int64_t rounds_ = 3;
  std::string gpu_;
  std::string cache_ = default_cache_folder().string();
  Experiment given_;
  std::optional<SelectionOptions> cases_;
  Selection selection_;
};

}  // namespace headroom
