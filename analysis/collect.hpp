#pragma once

#include <functional>
#include <vector>

namespace headroom {

/// The results of calling `convert`, a function or a pointer to a member, on each item of a container.
auto collect(const auto& items, const auto& convert) {
  std::vector<std::decay_t<decltype(std::invoke(convert, *items.begin()))>> results;
  results.reserve(items.size());
  for (const auto& item : items) results.push_back(std::invoke(convert, item));
  return results;
}

}  // namespace headroom
