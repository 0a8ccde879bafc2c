#include "analysis/result/output_file.hpp"

#include <cerrno>
#include <cstring>
#include <fstream>
#include <iostream>
#include <tuple>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/result/write.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/quantity.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse(const fs::path& path, std::string_view cause) {
  throw InputError(fmt::format("cannot write {}: {}", printable(path.string()), cause));
}

/// Which of our descriptors a path stands for. Every name of one, such as /dev/stdout, leads to
/// /proc/self/fd.
std::optional<int> descriptor_named_by(fs::path path) {
  constexpr int kMostLinks = 40;
  if (path == "-") return STDOUT_FILENO;
  std::error_code error;
  for (int links = 0; links < kMostLinks && fs::is_symlink(path, error); ++links) {
    if (fs::equivalent(fs::absolute(path).parent_path(), "/proc/self/fd", error))
      return static_cast<int>(to_number(path.filename().string()).value());
    path = path.parent_path() / fs::read_symlink(path, error);
  }
  return std::nullopt;
}

/// A hidden file beside the target, removed unless it has taken the target's place.
class Draft {
 public:
  explicit Draft(const fs::path& path) {
    std::error_code error;
    target_ = fs::weakly_canonical(fs::absolute(path), error);  // A link stays a link.
    if (!error) fs::create_directories(target_.parent_path(), error);
    if (error) refuse(path, error.message());
    draft_ = target_.parent_path() / fmt::format(".headroom-{}-{:x}.tmp", getpid(), fs::hash_value(target_));
    if (!inherit_permissions()) refuse(path, std::strerror(errno));
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() { unlink(draft_.c_str()); }

  [[nodiscard]] const fs::path& path() const { return draft_; }
  [[nodiscard]] bool replace_target() const { return rename(draft_.c_str(), target_.c_str()) == 0; }

 private:
  /// Creates the draft with the permissions of the file that it succeeds, before anything is written to it.
  [[nodiscard]] bool inherit_permissions() const {
    const fs::path finished = fs::path(target_).replace_extension();
    struct stat old {};
    if (stat(target_.c_str(), &old) != 0 &&
        (target_ != partial_path(finished) || stat(finished.c_str(), &old) != 0))
      return true;
    if (close(creat(draft_.c_str(), S_IRUSR | S_IWUSR)) != 0) return false;
    // Only root can give a file away, but any member of the old group can keep that. Neither is essential.
    if (chown(draft_.c_str(), old.st_uid, old.st_gid) != 0)
      std::ignore = chown(draft_.c_str(), -1, old.st_gid);
    chmod(draft_.c_str(), (old.st_mode & ACCESSPERMS) | S_IWUSR);
    return true;
  }

  fs::path target_;
  fs::path draft_;
};

bool write_whole(const fs::path& path, const std::function<void(std::ostream&)>& write) {
  // Opening one of these again would give it a second position, and the shell's would then overwrite ours.
  const int descriptor = descriptor_named_by(path).value_or(-1);
  if (descriptor == STDOUT_FILENO || descriptor == STDERR_FILENO) {
    std::ostream& out = descriptor == STDOUT_FILENO ? std::cout : std::cerr;
    write(out);
    return out.flush().good();
  }
  std::ofstream out(path, std::ios::binary | (is_stream(path) ? std::ios::app : std::ios::trunc));
  if (out) write(out);
  if (out) out.close();
  return out.good();
}

}  // namespace

bool is_stream(const fs::path& path) {
  std::error_code absent;
  return descriptor_named_by(path) || fs::is_other(path, absent);
}

bool is_standard_output(const fs::path& path) { return descriptor_named_by(path) == STDOUT_FILENO; }

void require_not_an_input(const fs::path& path, std::span<const std::string> inputs) {
  if (is_stream(path)) return;
  for (const std::string& input : inputs) {
    if (std::error_code absent; fs::equivalent(input, path, absent))
      refuse(path, fmt::format("it would replace the input {}; choose another file", in_quotes(input)));
  }
}

void require_writable(const fs::path& path) {
  if (is_standard_output(path)) return;
  std::error_code absent;
  if (!path.has_filename() || fs::is_directory(path, absent))
    refuse(path, "give a file's name, not a folder's");
  if (fs::exists(path, absent) && access(path.c_str(), W_OK) != 0) refuse(path, std::strerror(errno));
  if (is_stream(path)) return;
  const Draft probe(path);
  if (!write_whole(probe.path(), [](std::ostream& out) { out << '\n'; })) refuse(path, std::strerror(errno));
}

void save_file(const fs::path& path, const std::function<void(std::ostream&)>& write) {
  if (is_stream(path)) {
    if (!write_whole(path, write)) refuse(path, std::strerror(errno));
    return;
  }
  const Draft draft(path);
  if (!write_whole(draft.path(), write) || !draft.replace_target()) refuse(path, std::strerror(errno));
}

void save_result(const Result& result, const fs::path& path) {
  save_file(path, [&](std::ostream& out) { write_result(result, out); });
}

}  // namespace headroom
