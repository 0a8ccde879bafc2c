#include "analysis/text/short_names.hpp"

#include <algorithm>
#include <cctype>
#include <optional>

#include "analysis/collect.hpp"
#include "analysis/text/escape.hpp"

namespace headroom {
namespace {

/// Without the namespace that fills most of the name of each of PyTorch's kernels.
std::string without_boilerplate(std::string name) {
  constexpr std::string_view kNamespace = "at::native::";
  for (std::size_t at = name.find(kNamespace); at != std::string::npos; at = name.find(kNamespace, at))
    name.erase(at, kNamespace.size());
  return name;
}

/// The start of a name, and the word in which it differs from another at `at`.
std::string around_difference(const std::string& name, std::size_t at, std::size_t width) {
  const std::size_t part = std::max<std::size_t>(width / 2, 8) - 3;
  std::size_t start = at;
  while (start > 0 && at - start < part / 2 && std::isalnum(static_cast<unsigned char>(name[start - 1])) != 0)
    --start;
  const std::string head = start > part ? name.substr(0, part) + "..." : name.substr(0, start);
  return head + name.substr(start, part) + (start + part < name.size() ? "..." : "");
}

}  // namespace

std::vector<std::string> short_names(std::span<const std::string> names, std::size_t width) {
  const std::vector<std::string> plain = collect(names, without_boilerplate);
  std::vector<std::string> shown =
      collect(plain, [&](const std::string& name) { return shortened(name, width); });
  const auto replace_alike = [&](const auto& replacement) {
    const std::vector<std::string> before = shown;
    for (std::size_t i = 0; i < names.size(); ++i) {
      std::optional<std::size_t> longest_shared;
      for (std::size_t other = 0; other < names.size(); ++other) {
        if (before[other] != before[i] || names[other] == names[i]) continue;
        const std::size_t shared = std::ranges::mismatch(plain[i], plain[other]).in1 - plain[i].begin();
        longest_shared = std::max(longest_shared.value_or(0), shared);
      }
      if (longest_shared) shown[i] = replacement(i, *longest_shared);
    }
  };
  replace_alike([&](std::size_t i, std::size_t at) { return around_difference(plain[i], at, width); });
  replace_alike([&](std::size_t i, std::size_t /*at*/) { return names[i]; });
  return shown;
}

}  // namespace headroom
