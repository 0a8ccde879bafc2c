#include "kernels/plan/text.hpp"

#include <array>
#include <cmath>

#include <fmt/core.h>

namespace headroom {

std::string with_commas(std::int64_t value) {
  std::string text = std::to_string(value);
  const std::size_t first_digit = value < 0 ? 1 : 0;
  for (std::size_t end = text.size(); end > first_digit + 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

std::string readable_bytes(std::int64_t bytes) {
  constexpr std::array kUnits{"B", "kB", "MB", "GB", "TB", "PB", "EB"};
  auto value = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; std::abs(value) >= 999.5; ++unit) value /= 1000;
  return fmt::format("{:.3g} {}", value, kUnits.at(unit));
}

}  // namespace headroom
