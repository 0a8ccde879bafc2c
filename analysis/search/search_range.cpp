#include "analysis/search/search_range.hpp"

#include <algorithm>
#include <bit>
#include <set>

#include <fmt/core.h>

#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"
#include "analysis/text/quantity.hpp"
#include "kernels/plan/errors.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {

SearchRange::SearchRange(std::string axis, int64_t low, int64_t high, int64_t step)
    : axis_(std::move(axis)),
      step_(step),
      first_(low == 0 ? 0 : index_of(low - 1) + 1),
      last_(index_of(high)) {
  if (high > kLargestEnd) throw InputError("a range can end at 2^60 at most");
  if (low > high)
    throw InputError(fmt::format("the range {}..{} runs backwards", with_commas(low), with_commas(high)));
  if (first_ > last_) {
    throw InputError(fmt::format("there is no {} from {} to {}",
                                 step == kPowersOfTwo ? "power of two" : "multiple of " + with_commas(step),
                                 with_commas(low), with_commas(high)));
  }
}

SearchRange SearchRange::parse(std::string_view text, std::string_view step) {
  const std::size_t equals = text.find('=');
  const std::size_t dots = text.find("..", equals);
  if (dots == std::string_view::npos || trimmed(text.substr(0, equals)).empty())
    throw InputError(fmt::format("{} is not a range; write one as context=1..8M", in_quotes(text)));
  const bool powers = lower_case(step) == "pow2";
  if (!powers && parse_size(step) == 0) throw InputError("the step size must be pow2, or at least 1");
  return {std::string(trimmed(text.substr(0, equals))),
          parse_size(text.substr(equals + 1, dots - equals - 1)), parse_size(text.substr(dots + 2)),
          powers ? kPowersOfTwo : parse_size(step)};
}

int64_t SearchRange::value_at(int64_t index) const {
  return step_ == kPowersOfTwo ? int64_t{1} << index : index * step_;
}

int64_t SearchRange::index_of(int64_t value) const {
  return step_ == kPowersOfTwo ? static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(value))) - 1
                               : value / step_;
}

int64_t SearchRange::floor(int64_t value) const {
  return value_at(std::clamp(index_of(value), first_, last_));
}

int64_t SearchRange::middle(int64_t below, int64_t above) const {
  return value_at((index_of(below) + index_of(above)) / 2);
}

std::vector<int64_t> SearchRange::ladder(int rungs) const {
  std::set<int64_t> values{low(), high()};
  for (int64_t power = 1; power <= high(); power *= 2) {
    for (int rung = 0; rung < rungs; ++rung)
      values.insert(floor(power + power / rungs * rung + power % rungs * rung / rungs));
  }
  return {values.begin(), values.end()};
}

}  // namespace headroom
