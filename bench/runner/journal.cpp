#include "bench/runner/journal.hpp"

#include <algorithm>
#include <cctype>
#include <unordered_map>

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "analysis/compare/caveats.hpp"
#include "analysis/read/read.hpp"
#include "analysis/result/output_file.hpp"
#include "analysis/result/write.hpp"
#include "analysis/text/names.hpp"

namespace headroom {
namespace {

namespace fs = std::filesystem;

bool write_at(const Descriptor& file, std::string_view text, off_t offset) {
  return pwrite(file.get(), text.data(), text.size(), offset) == std::ssize(text);
}

/// "NVIDIA H100 80GB HBM3" -> "h100-80gb-hbm3".
std::string folder_name(const std::string& gpu) {
  std::vector<std::string> words = split(lower_case(gpu), ' ');
  std::erase_if(words, [](const std::string& word) { return word == "nvidia" || word == "geforce"; });
  std::string name = joined(words, "-");
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0; }, '-');
  return name;
}

std::string describe(const std::optional<Shard>& shard) {
  return shard ? fmt::format("{}/{} of sweep {}", shard->index, shard->count, shard->sweep) : "none";
}

/// The file with a run's latest rows.
fs::path latest_rows(const fs::path& path) {
  return fs::exists(partial_path(path)) ? partial_path(path) : path;
}

bool holds_only(const fs::path& path, const std::unordered_set<std::string_view>& names) {
  bool only = true;
  try {
    read_rows(path, [&](const Row& row) { only &= names.contains(row.name); });
  } catch (const InputError&) {
    return false;
  }
  return only;
}

}  // namespace

Journal::Journal(fs::path path, Context context, bool resume)
    : path_(std::move(path)), working_path_(path_), result_{.context = std::move(context)} {
  result_.context.complete = false;
  if (is_stream(path_)) return;
  const fs::path partial = partial_path(path_);
  if (fs::exists(path_) || fs::exists(partial)) working_path_ = partial;
  if (resume && working_path_ == partial) resume_from(latest_rows(path_));
}

void Journal::resume_from(const fs::path& path) {
  const FileInfo saved = read_rows(path, [this](Row row) {
    if (names_.insert(row.name).second) result_.rows.push_back(std::move(row));
  });
  const FileInfo now{.context = result_.context};
  std::vector<Difference> differences = differences_between({&saved, 1}, {&now, 1});
  if (saved.context.shard != now.context.shard)
    differences.push_back({"shard", describe(saved.context.shard), describe(now.context.shard)});
  if (!differences.empty()) {
    const auto& [what, before, after] = differences.front();
    if (now.context.files.contains(what)) {
      throw InputError(
          fmt::format("cannot resume {}: the file of {} has changed since; choose another file with -o",
                      path.string(), what));
    }
    throw InputError(
        fmt::format("cannot resume {}: it has {} {}, and this run has {}; choose another file with -o",
                    path.string(), what, before, after));
  }
  result_.context = saved.context;
  result_.context.files.insert(now.context.files.begin(), now.context.files.end());
  result_.context.complete = false;
  // An unfinished file is this run's own, and grows in place. A finished one is an earlier result.
  if (!saved.loss.empty()) working_path_ = path;
}

void Journal::add(Row row) {
  names_.insert(row.name);
  result_.rows.push_back(std::move(row));
  if (file_) {
    append(result_.rows.back());
  } else if (!is_stream(path_)) {
    save_result(result_, working_path_);
    file_.emplace(open(working_path_.c_str(), O_WRONLY | O_CLOEXEC), "open " + working_path_.string());
  }
}

// One write replaces the file's ending with the row and a new ending, so a case costs the same however many
// came before it.
void Journal::append(const Row& row) {
  const off_t size = lseek(file_->get(), 0, SEEK_END);
  const off_t ending = size - std::ssize(kResultEnd);
  if (write_at(*file_, fmt::format(",\n{}{}", to_json(row).text(), kResultEnd), ending)) return;
  const bool restored = ftruncate(file_->get(), size) == 0 && write_at(*file_, kResultEnd, ending);
  throw InputError(
      fmt::format("cannot write {}: the disk may be full. The finished cases are {}; make room and --resume",
                  working_path_.string(), restored ? "saved" : "saved, in a file cut short"));
}

Result Journal::finish(const std::vector<std::string>& names) {
  std::unordered_map<std::string_view, std::size_t> places;
  for (const std::string& name : names) places.emplace(name, places.size());
  const auto place = [&](const Row& row) {
    return places.contains(row.name) ? places.at(row.name) : names.size();
  };
  std::ranges::stable_sort(result_.rows, {}, place);
  result_.context.complete = true;
  save_result(result_, path_);
  if (working_path_ != path_) fs::remove(working_path_);
  return std::move(result_);
}

ClaimedPath claim_result_path(const fs::path& path) {
  require_writable(path);
  if (is_stream(path)) return {path};
  ClaimedPath claimed{path, FileClaim::try_to_take(path)};
  if (!claimed.claim)
    throw InputError(
        fmt::format("another run is writing {}; wait for it, or choose another file with -o", path.string()));
  return claimed;
}

ClaimedPath claim_default_result_path(const Context& context, const std::string& label,
                                      std::span<const std::string> resumed) {
  const fs::path folder = fs::path("results") / folder_name(context.gpu ? context.gpu->name : "unknown");
  const std::string stem = fmt::format("{}{}{}", label, context.defects.empty() ? "" : "-defects",
                                       context.git ? fmt::format("-{:.7}", context.git->commit) : "");
  const auto numbered = [&](int n) {
    return folder / (n == 1 ? stem + ".json" : fmt::format("{}-{}.json", stem, n));
  };
  // A file appears only with its first row, so a name that has none may still be another run's.
  const auto claim_if_new = [](const fs::path& path) -> std::unique_ptr<FileClaim> {
    if (fs::exists(latest_rows(path))) return nullptr;
    require_writable(path);
    std::unique_ptr<FileClaim> claim = FileClaim::try_to_take(path);
    return fs::exists(path) ? nullptr : std::move(claim);  // That run may have finished meanwhile.
  };
  ClaimedPath fresh;
  int number = 0;
  while (!fresh.claim) {
    fresh.path = numbered(++number);
    fresh.claim = claim_if_new(fresh.path);
  }
  const std::unordered_set<std::string_view> names(resumed.begin(), resumed.end());
  for (int earlier = number - 1; earlier > 0 && !names.empty(); --earlier) {
    ClaimedPath stopped{numbered(earlier), FileClaim::try_to_take(numbered(earlier))};
    if (stopped.claim && holds_only(latest_rows(stopped.path), names)) return stopped;
  }
  return fresh;
}

}  // namespace headroom
