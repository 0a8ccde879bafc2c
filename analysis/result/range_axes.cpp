#include "analysis/result/range_axes.hpp"

#include <cctype>

#include "analysis/text/quantity.hpp"

namespace headroom {
namespace {

/// Both are views of the range's name.
struct RangeAxis {
  std::string_view key;
  std::string_view value;
};

/// "aten::mm" and "12:30" are no axes.
std::vector<RangeAxis> axes_in(std::string_view range) {
  std::vector<RangeAxis> axes;
  for (std::size_t start = 0; start < range.size();) {
    const std::string_view part = range.substr(start, range.find_first_of(" ,/", start) - start);
    const std::size_t colon = part.find(':');
    if (colon < part.size() - 1 && part[colon + 1] != ':' &&
        std::isalpha(static_cast<unsigned char>(part.front())) != 0)
      axes.push_back({part.substr(0, colon), part.substr(colon + 1)});
    start += part.size() + 1;
  }
  return axes;
}

}  // namespace

Params range_params(std::string_view range) {
  Params params{{"name", std::string(range)}};
  for (const auto& [key, value] : axes_in(range)) {
    if (find_param(params, key) != nullptr) continue;
    const std::optional<int64_t> number = to_integer(value);
    params.emplace_back(
        key, number && std::to_string(*number) == value ? ParamValue(*number) : std::string(value));
  }
  return params;
}

std::string with_open_axis(std::string_view range, std::string_view key) {
  std::string name(range);
  for (const RangeAxis& axis : axes_in(range)) {
    if (axis.key == key) return name.replace(axis.value.data() - range.data(), axis.value.size(), "*");
  }
  return name;
}

}  // namespace headroom
