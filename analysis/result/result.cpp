#include "analysis/result/result.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "analysis/collect.hpp"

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

bool are_rivals(const Params& a, const Params& b) {
  const auto is_backend = [](const auto& param) { return param.first.starts_with("backend"); };
  const auto agrees = [&](const auto& param) {
    const ParamValue* other = find_param(b, param.first);
    return is_backend(param) || (other != nullptr && *other == param.second);
  };
  return std::ranges::all_of(a, agrees);
}

std::optional<int64_t> most_shared_bytes(const Row& row) {
  if (!row.launches || row.launches->empty()) return std::nullopt;
  return std::ranges::max(
      collect(*row.launches, [](const LaunchRecord& launch) { return launch.shape.shared_bytes(); }));
}

const LaunchRecord* fullest_shared_launch(const Row& row) {
  if (!row.launches || row.launches->empty()) return nullptr;
  return &*std::ranges::max_element(*row.launches, {}, [](const LaunchRecord& launch) {
    return static_cast<double>(launch.shape.shared_bytes()) /
           static_cast<double>(std::max<int64_t>(launch.diagnosis.shared_limit_bytes, 1));
  });
}

std::optional<int64_t> launch_failures(const Row& row) {
  if (!row.launches) return std::nullopt;
  int64_t failures = 0;
  for (const LaunchRecord& launch : *row.launches) failures += launch.failed() ? launch.count : 0;
  return failures;
}

bool any_failed(const Result& result) {
  return std::ranges::any_of(result.rows, [](const Row& row) { return is_failure(row.status); });
}

}  // namespace headroom
