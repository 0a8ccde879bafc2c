#include "analysis/merge/merge.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

#include <fmt/core.h>

#include "analysis/compare/caveats.hpp"
#include "analysis/read/read.hpp"
#include "analysis/result/output_file.hpp"
#include "analysis/text/names.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

constexpr std::size_t kNamesShown = 5;

struct Part {
  FileInfo file;
  std::vector<Row> rows;

  [[nodiscard]] const std::optional<Shard>& shard() const { return file.context.shard; }
};

Part read_part(const std::filesystem::path& path) {
  Part part;
  part.file = read_rows(path, [&](Row row) { part.rows.push_back(std::move(row)); });
  if (part.file.producer != Producer::headroom) {
    throw InputError(fmt::format(
        "{} is another tool's file; `headroom compare` takes a folder of those as one side", path.string()));
  }
  return part;
}

std::vector<Difference> differences_of(const Part& a, const Part& b) {
  std::vector<Difference> differences = differences_between({&a.file, 1}, {&b.file, 1});
  if (!a.shard() || !b.shard()) return differences;
  if (a.shard()->sweep != b.shard()->sweep)
    differences.push_back({"sweep", a.shard()->sweep, b.shard()->sweep});
  if (a.shard()->count != b.shard()->count)
    differences.push_back({"shard count", with_commas(a.shard()->count), with_commas(b.shard()->count)});
  return differences;
}

/// Each part is compared with the first, and with the first that used each of its configs and plug-ins.
std::vector<std::string> mixes_in(const std::vector<Part>& parts) {
  std::map<std::string, std::string> by_setting;  // One example of each.
  std::map<std::string, const Part*> first_users;
  for (const Part& part : parts) {
    std::set<const Part*> earlier{&parts.front()};
    for (const auto& [name, digest] : part.file.context.files)
      earlier.insert(first_users.try_emplace(name, &part).first->second);
    for (const Part* first : earlier) {
      for (const auto& [what, one, other] : differences_of(*first, part)) {
        by_setting.try_emplace(what, fmt::format("{} has {} {}, and {} has {}", first->file.path, what, one,
                                                 part.file.path, other));
      }
    }
  }
  return values_of(by_setting);
}

std::vector<std::string> gaps_in(const std::vector<Part>& parts) {
  std::vector<std::string> gaps;
  std::map<std::pair<std::string, int64_t>, std::set<int64_t>> shards_seen;  // By sweep and count.
  for (const Part& part : parts) {
    const auto& shard = part.shard();
    if (shard) shards_seen[{shard->sweep, shard->count}].insert(shard->index);
    if (shard && std::ssize(part.rows) < shard->cases) {
      gaps.push_back(fmt::format("shard {}/{} has {} of its {} in {}", shard->index, shard->count,
                                 with_commas(std::ssize(part.rows)), counted(shard->cases, "case"),
                                 part.file.path));
    } else if (!part.file.loss.empty()) {
      gaps.push_back(fmt::format("{} is incomplete: {}", part.file.path, part.file.loss));
    }
    if (std::error_code absent; std::filesystem::exists(partial_path(part.file.path), absent)) {
      gaps.push_back(fmt::format("{} is being replaced by a run that has not finished, in {}", part.file.path,
                                 partial_path(part.file.path).string()));
    }
  }
  for (const auto& [split, seen] : shards_seen) {
    const int64_t count = split.second;
    std::vector<std::string> absent;
    for (int64_t index = 1; index <= count && absent.size() < kNamesShown; ++index) {
      if (!seen.contains(index)) absent.push_back(fmt::format("{}/{}", index, count));
    }
    if (!absent.empty())
      gaps.push_back("no file holds shard " + joined_briefly(absent, kNamesShown, count - seen.size()));
  }
  return gaps;
}

/// A row, and where it goes.
struct Dealt {
  std::size_t round = 0;
  const Part* part = nullptr;
  Row* row = nullptr;
};

/// Restores the order from before `--shard`, which in each round gave every shard one case with all its
/// backends. The rows of files that are not shards come first.
std::vector<Dealt> in_sweep_order(std::vector<Part>& parts) {
  std::vector<Dealt> rows;
  for (Part& part : parts) {
    std::size_t round = 0;
    for (Row& row : part.rows) {
      if (part.shard() && (round == 0 || !are_rivals(rows.back().row->params, row.params))) ++round;
      rows.push_back({round, &part, &row});
    }
  }
  std::ranges::stable_sort(rows, {}, &Dealt::round);
  return rows;
}

void join_rows(std::vector<Part>& parts, Merged& merged) {
  std::vector<Row>& rows = merged.result.rows;
  std::unordered_map<std::string, std::pair<std::size_t, const Part*>> places;
  std::map<std::pair<const Part*, const Part*>, std::vector<std::string>> repeated;
  for (const auto& [round, part, row] : in_sweep_order(parts)) {
    const auto [entry, is_new] =
        places.try_emplace(fmt::format("{} {}", row->repetition.value_or(0), row->name), rows.size(), part);
    if (is_new) {
      rows.push_back(std::move(*row));
      continue;
    }
    const auto [place, first_part] = entry->second;
    repeated[{first_part, part}].push_back(row->name);
    if (is_failure(row->status) && !is_failure(rows[place].status)) rows[place] = std::move(*row);
  }
  for (const auto& [pair, names] : repeated) {
    merged.repeats.push_back(fmt::format("{} repeats {} of {}: {}", pair.second->file.path,
                                         counted(names.size(), "case"), pair.first->file.path,
                                         joined_briefly(names, kNamesShown, names.size())));
  }
}

}  // namespace

Merged merge(std::span<const std::filesystem::path> paths) {
  std::vector<Part> parts = collect(paths, read_part);
  std::ranges::stable_sort(parts, {}, [](const Part& p) { return p.shard() ? p.shard()->index : INT64_MAX; });

  Merged merged{.gaps = gaps_in(parts), .mixes = mixes_in(parts)};
  join_rows(parts, merged);

  Context& context = merged.result.context = parts.front().file.context;
  context.shard.reset();
  context.complete = merged.gaps.empty();
  std::set<std::string> notes;
  for (const Part& part : parts) {
    notes.insert(part.file.context.notes.begin(), part.file.context.notes.end());
    for (const auto& [name, digest] : part.file.context.files) {
      if (std::string& kept = context.files.try_emplace(name, digest).first->second; kept != digest)
        kept = "mixed";
    }
  }
  for (const auto* list : {&merged.gaps, &merged.repeats, &merged.mixes}) {
    for (const std::string& note : *list) notes.insert("when it was merged, " + note);
  }
  context.notes.assign(notes.begin(), notes.end());
  return merged;
}

}  // namespace headroom
