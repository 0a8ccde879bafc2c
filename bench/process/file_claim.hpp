#pragma once

#include <filesystem>
#include <memory>

#include "bench/process/child_process.hpp"

namespace headroom {

/// The exclusive right, among running `headroom` processes, to write one file or folder. It is a lock on a
/// hidden file beside that, so a process that is killed holds no claim.
class FileClaim {
 public:
  /// Null if another process has the claim. The parent folder must exist. Throws UnavailableError.
  static std::unique_ptr<FileClaim> try_to_take(const std::filesystem::path& path);

  FileClaim(const FileClaim&) = delete;
  FileClaim& operator=(const FileClaim&) = delete;
  ~FileClaim();

 private:
  explicit FileClaim(std::filesystem::path lock_path);

  std::filesystem::path lock_path_;
  Descriptor lock_;
  bool is_held_ = false;
};

}  // namespace headroom
