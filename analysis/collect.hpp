#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <vector>

namespace headroom {

/// The results of calling `convert`, a function or a pointer to a member, on each item of a container.
auto collect(const auto& items, const auto& convert) {
  std::vector<std::decay_t<decltype(std::invoke(convert, *items.begin()))>> results;
  results.reserve(items.size());
  for (const auto& item : items) results.push_back(std::invoke(convert, item));
  return results;
}

void append(auto& list, const auto& more) { list.insert(list.end(), more.begin(), more.end()); }

/// Appends an item that the list does not have yet.
template <typename T>
void add_once(std::vector<T>& list, const std::type_identity_t<T>& item) {
  if (std::ranges::count(list, item) == 0) list.push_back(item);
}

/// The values of a map, in the order of its keys.
auto values_of(const auto& map) {
  return collect(map, [](const auto& entry) { return entry.second; });
}

/// A view of the first `most` items, or of them all if they are fewer.
auto first_few(const auto& items, std::size_t most) {
  return std::span(items).first(std::min(items.size(), most));
}

}  // namespace headroom
