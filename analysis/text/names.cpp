#include "analysis/text/names.hpp"

#include <algorithm>
#include <cctype>
#include <numeric>

#include <fmt/format.h>
#include <fnmatch.h>

#include "analysis/text/escape.hpp"
#include "kernels/plan/errors.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

std::string folded(std::string_view text) {
  std::string result = lower_case(trimmed(text));
  std::ranges::replace(result, '_', '-');
  return result;
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> costs(to.size() + 1);
  std::iota(costs.begin(), costs.end(), 0);
  for (const char c : from) {
    std::size_t diagonal = costs[0]++;
    for (std::size_t i = 1; i < costs.size(); ++i) {
      const std::size_t replaced = diagonal + (c == to[i - 1] ? 0 : 1);
      diagonal = costs[i];
      costs[i] = std::min({replaced, costs[i] + 1, costs[i - 1] + 1});
    }
  }
  return costs.back();
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return result;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) + 1 - first);
}

void replace_all(std::string& text, std::string_view part, std::string_view replacement) {
  for (std::size_t at = 0; (at = text.find(part, at)) != std::string::npos; at += replacement.size())
    text.replace(at, part.size(), replacement);
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    pieces.emplace_back(trimmed(text.substr(start, end - start)));
    start = end + 1;
  }
  return pieces;
}

std::string joined(std::span<const std::string> pieces, std::string_view separator) {
  return fmt::format("{}", fmt::join(pieces, separator));
}

std::string joined_briefly(std::span<const std::string> pieces, std::size_t most, std::size_t total) {
  const auto shown = first_few(pieces, most);
  return joined(shown) + (total > shown.size() ? fmt::format(" and {} more", total - shown.size()) : "");
}

std::string with_prefix(std::string_view prefix, std::string_view text) {
  return text.empty() ? "" : fmt::format("{}{}", prefix, text);
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", with_commas(static_cast<std::int64_t>(count)), noun, count == 1 ? "" : "s");
}

std::optional<std::size_t> find_name(std::string_view text, Names names) {
  if (const auto exact = std::find(names.begin(), names.end(), text); exact != names.end())
    return exact - names.begin();
  const std::string wanted = folded(text);
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (folded(names[i]) == wanted) return i;
  }
  return std::nullopt;
}

std::optional<std::string_view> nearest_name(std::string_view text, Names names) {
  const std::string wanted = folded(text.substr(0, 64));
  std::optional<std::string_view> best;
  std::size_t best_distance = std::max<std::size_t>(3, wanted.size() / 3 + 1);
  for (const std::string_view name : names) {
    if (const std::size_t distance = edit_distance(wanted, folded(name)); distance < best_distance) {
      best = name;
      best_distance = distance;
    }
  }
  return best;
}

std::size_t require_name(std::string_view kind, std::string_view text, Names names) {
  if (const auto index = find_name(text, names)) return *index;
  const auto guess = nearest_name(text, names);
  throw InputError(
      fmt::format("unknown {} {}; {} {}", kind, in_quotes(text),
                  guess ? fmt::format("did you mean {}? The choices are", *guess) : "the choices are",
                  fmt::join(names, ", ")));
}

// Case names hold brackets and backslashes, which a user should not have to escape.
bool matches(std::string_view pattern, std::string_view text) {
  return fnmatch(with_backslashes(pattern, "\\[").c_str(), std::string(text).c_str(), 0) == 0;
}

}  // namespace headroom
