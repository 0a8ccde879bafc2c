// The order of a history's files.

#include <algorithm>
#include <cstring>
#include <ctime>

#include "analysis/history/history.hpp"

namespace headroom {
namespace {

/// From "2025-03-01T09:30:00+01:00", where all after the day may be missing. 0 for any other text.
int64_t seconds_since_1970(const std::string& date) {
  std::tm parts{};
  const char* rest = strptime(date.c_str(), "%Y-%m-%d", &parts);
  if (rest == nullptr) return 0;
  if (*rest != '\0') rest = strptime(rest + 1, "%H:%M:%S", &parts);
  std::tm zone{};
  if (rest != nullptr) strptime(rest + std::strspn(rest, ".0123456789"), "%z", &zone);
  return timegm(&parts) - zone.tm_gmtoff;
}

}  // namespace

void order_history(std::vector<Side>& files, std::span<const std::string> commits) {
  // Of files with one date, 9.json comes before 10.json.
  std::ranges::stable_sort(files, [](const Side& a, const Side& b) {
    return strverscmp(a.files().front().path.c_str(), b.files().front().path.c_str()) < 0;
  });
  std::ranges::stable_sort(
      files, {}, [](const Side& side) { return seconds_since_1970(side.files().front().context.date); });
  std::unordered_map<std::string_view, std::size_t> ranks;
  for (const std::string& commit : commits) ranks.emplace(commit, ranks.size());
  std::vector<std::size_t> places;
  std::multimap<std::size_t, Side> known;
  for (std::size_t i = 0; i < files.size(); ++i) {
    const std::optional<GitState>& git = files[i].files().front().context.git;
    if (!git || !ranks.contains(git->commit)) continue;
    places.push_back(i);
    known.emplace(ranks.at(git->commit), std::move(files[i]));
  }
  auto place = places.begin();
  for (auto& [rank, side] : known) files[*place++] = std::move(side);
}

}  // namespace headroom
