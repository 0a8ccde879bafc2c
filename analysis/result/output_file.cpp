#include "analysis/result/output_file.hpp"

#include <cerrno>
#include <cstring>
#include <fstream>

#include <fmt/core.h>
#include <unistd.h>

#include "analysis/result/write.hpp"
#include "analysis/text/escape.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse(const fs::path& path, std::string_view cause) {
  throw InputError(fmt::format("cannot write {}: {}", printable(path.string()), cause));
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
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() { unlink(draft_.c_str()); }

  [[nodiscard]] const fs::path& path() const { return draft_; }
  [[nodiscard]] bool replace_target() const { return rename(draft_.c_str(), target_.c_str()) == 0; }

 private:
  fs::path target_;
  fs::path draft_;
};

bool write_whole(const fs::path& path, const std::function<void(std::ostream&)>& write) {
  std::ofstream out(path, std::ios::binary);
  if (out) write(out);
  if (out) out.close();
  return out.good();
}

}  // namespace

bool is_stream(const fs::path& path) {
  std::error_code absent;
  return fs::is_other(path, absent);
}

void require_writable(const fs::path& path) {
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
