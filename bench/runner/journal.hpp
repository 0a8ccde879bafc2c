#pragma once

#include <filesystem>
#include <span>
#include <unordered_set>

#include "analysis/result/result.hpp"
#include "bench/process/file_claim.hpp"

namespace headroom {

/// A run's result, kept on disk as it grows. After each case the file is whole JSON that says `"complete":
/// false`. An earlier file of the same name stays as it is until the run is done:
/// meanwhile the rows go to NAME.partial.
class Journal {
 public:
  /// With `resume` it starts from the rows already saved. Throws InputError if those are from another build,
  /// GPU, shard, set of defects, config or plug-in.
  Journal(std::filesystem::path path, Context context, bool resume);

  [[nodiscard]] const std::filesystem::path& working_path() const { return working_path_; }
  [[nodiscard]] bool has(const std::string& name) const { return names_.contains(name); }

  /// Throws InputError on a full disk, with the file as it was before.
  void add(Row row);

  /// Puts the finished file in place, with its rows in the order of `names` and any others after them.
  Result finish(const std::vector<std::string>& names);

 private:
  void resume_from(const std::filesystem::path& path);
  void append(const Row& row);

  std::filesystem::path path_;
  std::filesystem::path working_path_;
  Result result_;
  std::unordered_set<std::string> names_;
  std::optional<Descriptor> file_;  ///< Open once there is a row.
};

/// A result file that no other running process will write.
struct ClaimedPath {
  std::filesystem::path path;
  std::unique_ptr<FileClaim> claim;  ///< Null for a stream.
};

/// Throws InputError if the file cannot be written, or if another run is writing it.
ClaimedPath claim_result_path(const std::filesystem::path& path);

/// results/<gpu>/<label>-<commit>.json, numbered so that it is a new file. To resume, give the cases' names:
/// it is then the latest such file that has no other cases and is not being written, if there is one.
ClaimedPath claim_default_result_path(const Context& context, const std::string& label,
                                      std::span<const std::string> resumed);

}  // namespace headroom
