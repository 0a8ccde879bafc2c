#include "bench/process/file_claim.hpp"

#include <cerrno>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

namespace headroom {

FileClaim::FileClaim(std::filesystem::path lock_path)
    : lock_path_(std::move(lock_path)),
      lock_(open(lock_path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666), "open " + lock_path_.string()) {
  // Some cluster file systems have no locks, and a run must still work there.
  const bool is_taken = flock(lock_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  // A holder removes the file as it lets go, and a lock on a removed file excludes nobody.
  struct stat status {};
  is_held_ = !is_taken && fstat(lock_.get(), &status) == 0 && status.st_nlink > 0;
}

FileClaim::~FileClaim() {
  if (is_held_) unlink(lock_path_.c_str());
}

std::unique_ptr<FileClaim> FileClaim::try_to_take(const std::filesystem::path& path) {
  const std::filesystem::path target = std::filesystem::weakly_canonical(std::filesystem::absolute(path));
  // The name is hashed because the target's own may be as long as a name can be.
  const std::size_t hash = std::hash<std::string>{}(target.filename());
  std::unique_ptr<FileClaim> claim(
      new FileClaim(target.parent_path() / fmt::format(".headroom-{:x}.lock", hash)));
  return claim->is_held_ ? std::move(claim) : nullptr;
}

}  // namespace headroom
