#include "analysis/result/result.hpp"

#include <fmt/core.h>

namespace headroom {

const char* to_string(Mode mode) { return kModeNames.at(static_cast<std::size_t>(mode)).data(); }
const char* to_string(Status status) { return kStatusNames.at(static_cast<std::size_t>(status)).data(); }

std::string to_string(const ParamValue& value) {
  return std::visit([](const auto& held) { return fmt::format("{}", held); }, value);
}

const ParamValue* find_param(const Params& params, std::string_view key) {
  for (const auto& [name, value] : params) {
    if (name == key) return &value;
  }
  return nullptr;
}

const LaunchRecord* largest_shared_launch(const Row& row) {
  if (!row.launches) return nullptr;
  const LaunchRecord* largest = nullptr;
  for (const LaunchRecord& launch : *row.launches) {
    if (largest == nullptr || launch.shape.shared_bytes() > largest->shape.shared_bytes()) largest = &launch;
  }
  return largest;
}

std::optional<int64_t> launch_failures(const Row& row) {
  if (!row.launches) return std::nullopt;
  int64_t failures = 0;
  for (const LaunchRecord& launch : *row.launches) failures += launch.failed() ? launch.count : 0;
  return failures;
}

}  // namespace headroom
