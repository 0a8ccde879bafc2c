#include "kernels/plan/features.hpp"

#include <fmt/format.h>

namespace headroom {

Features features_of(const Problem& problem) {
  Features needed;
  for (std::size_t i = 0; i < kFeatures.size(); ++i) {
    if (kFeatures.at(i).is_needed(problem)) needed.add(static_cast<Feature>(i));
  }
  return needed;
}

std::optional<Refusal> missing_features(std::string_view who, Features supported, const Problem& problem) {
  std::vector<std::string> missing;
  for (std::size_t i = 0; i < kFeatures.size(); ++i) {
    const auto& [name, meaning, is_needed] = kFeatures.at(i);
    if (!supported.has(static_cast<Feature>(i)) && is_needed(problem))
      missing.push_back(fmt::format("{} ({})", name, meaning));
  }
  if (missing.empty()) return std::nullopt;
  return Refusal{fmt::format("{} does not support {}", who, fmt::join(missing, " or "))};
}

}  // namespace headroom
