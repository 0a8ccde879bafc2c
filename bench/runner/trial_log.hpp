#pragma once

#include <deque>
#include <filesystem>
#include <fstream>

#include "analysis/json/json.hpp"
#include "analysis/search/search.hpp"

namespace headroom {

/// The trials of an unfinished search, one line of JSON each. A search's next value follows from its earlier
/// outcomes alone, so it is resumed by starting it again and answering from the log for as long as that
/// lasts.
class TrialLog {
 public:
  /// Without `resume` it starts afresh. Throws InputError if the saved trials are from another build, GPU,
  /// command, set of defects, config or plug-in.
  TrialLog(std::filesystem::path path, Context context, bool resume);

  /// `probe`, but answered from the log where possible, and logged otherwise. `search` tells probes apart.
  /// The log must outlive the result.
  [[nodiscard]] Probe around(const std::string& search, Probe probe);

  /// A command's GPU is known only once it has run. Throws InputError if the saved trials ran on another.
  void set_gpu(const GpuLimits& gpu);
  [[nodiscard]] const std::optional<GpuLimits>& gpu() const { return context_.gpu; }

  /// Deletes the file, once the search is finished and saved.
  void discard() const { std::filesystem::remove(path_); }

 private:
  void load();
  void append(const Json& line);

  std::filesystem::path path_;
  Context context_;
  std::map<std::pair<std::string, int64_t>, std::deque<Trial>> saved_;
  std::ofstream file_;
};

}  // namespace headroom
