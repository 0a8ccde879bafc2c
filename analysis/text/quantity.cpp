#include "analysis/text/quantity.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <initializer_list>

#include <fmt/core.h>

#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"
#include "kernels/plan/errors.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

struct Unit {
  std::string_view suffix;
  double factor;
};
using Units = std::initializer_list<Unit>;

/// A number that is not negative, times the unit that follows it.
double parse_quantity(std::string_view text, Units units, std::string_view expected) {
  std::string compact = lower_case(trimmed(text));
  std::erase(compact, '_');
  for (const Unit& unit : units) {
    if (!compact.ends_with(unit.suffix)) continue;
    const auto number = to_number(std::string_view(compact).substr(0, compact.size() - unit.suffix.size()));
    if (number && std::isfinite(*number * unit.factor) && *number >= 0) return *number * unit.factor;
  }
  throw InputError(fmt::format("{} is not {}", in_quotes(text), expected));
}

std::int64_t require_exact(double value, std::string_view text) {
  if (value >= 0x1p53) throw InputError(fmt::format("{} overflows; a size is below 2^53", in_quotes(text)));
  return std::llround(value);
}

/// Three significant digits, or all of a large number's.
std::string three_digits(double value) {
  return std::abs(value) < 999.5 ? fmt::format("{:.3g}", value) : fmt::format("{:.0f}", value);
}

template <typename Number>
std::optional<Number> from_whole_text(std::string_view text) {
  Number value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

}  // namespace

std::optional<double> to_number(std::string_view text) { return from_whole_text<double>(trimmed(text)); }
std::optional<std::int64_t> to_integer(std::string_view text) { return from_whole_text<std::int64_t>(text); }

std::int64_t parse_size(std::string_view text) {
  // "1,048,576" reaches us as three values, and "16.000" is sixteen thousand to half the world.
  const std::string_view digits = trimmed(text);
  const std::size_t point = digits.find('.');
  const std::size_t leading_digits = std::min(digits.find_first_not_of("0123456789"), digits.size());
  const bool after_comma = leading_digits == 3 && digits[0] == '0';
  if (after_comma || (point != std::string_view::npos && digits.substr(point) == ".000")) {
    throw InputError(
        fmt::format("{} looks like digits in groups; write 1048576, 1_048_576 or 1M, since a "
                    "comma separates values",
                    in_quotes(text)));
  }
  constexpr std::string_view kExpected = "a whole number such as 4096, 768K or 1_048_576";
  const double value =
      parse_quantity(text, {{"", 1}, {"k", 0x1p10}, {"m", 0x1p20}, {"g", 0x1p30}}, kExpected);
  if (value != std::floor(value)) throw InputError(fmt::format("{} is not {}", in_quotes(text), kExpected));
  return require_exact(value, text);
}

std::int64_t parse_bytes(std::string_view text) {
  const Units units{{"", 1},       {"b", 1},        {"k", 0x1p10},   {"m", 0x1p20},
                    {"g", 0x1p30}, {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30},
                    {"kb", 1e3},   {"mb", 1e6},     {"gb", 1e9}};
  return require_exact(parse_quantity(text, units, "a number of bytes such as 49152, 48KiB or 100MB"), text);
}

double parse_seconds(std::string_view text) {
  const Units units{{"", 1}, {"s", 1}, {"ms", 1e-3}, {"us", 1e-6}, {"µs", 1e-6}, {"ns", 1e-9}, {"min", 60}};
  return parse_quantity(text, units, "a time such as 250us, 1.5ms or 60s");
}

double parse_percent(std::string_view text) {
  return parse_quantity(text, {{"", 0.01}, {"%", 0.01}}, "a percentage such as 3% or 0.5%");
}

std::int64_t require_within(std::int64_t value, std::int64_t low, std::int64_t high) {
  if (value < low || value > high)
    throw InputError(fmt::format("it must be from {} to {}", with_commas(low), with_commas(high)));
  return value;
}

std::string readable_seconds(double seconds) {
  constexpr std::array kUnits{Unit{"ns", 1e-9}, Unit{"us", 1e-6}, Unit{"ms", 1e-3}};
  for (const Unit& unit : kUnits) {
    const double value = seconds / unit.factor;
    if (value < 999.5) return fmt::format("{} {}", three_digits(value), unit.suffix);
  }
  return three_digits(seconds) + " s";
}

std::string readable_rate(double per_second, std::string_view unit) {
  constexpr std::array kPrefixes{"", "k", "M", "G", "T", "P"};
  std::size_t prefix = 0;
  for (; per_second >= 999.5 && prefix + 1 < kPrefixes.size(); ++prefix) per_second /= 1000;
  return fmt::format("{} {}{}", three_digits(per_second), kPrefixes.at(prefix), unit);
}

std::string bytes_of_limit(std::int64_t bytes, std::int64_t limit_bytes) {
  return fmt::format("{} / {:>7} B", with_commas(bytes), with_commas(limit_bytes));
}

std::string readable_ratio(double ratio) {
  if (ratio > 1.9995 || ratio < 0.1) return three_digits(ratio) + "x";
  const double percent = std::round(1000 * (ratio - 1)) / 10;
  return percent == 0 ? "0.0%" : fmt::format("{:+.1f}%", percent);
}

}  // namespace headroom
