#include "bench/cases/size_range.hpp"

#include <fmt/core.h>

#include "analysis/text/escape.hpp"
#include "analysis/text/quantity.hpp"
#include "bench/cases/sweep.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {

std::vector<int64_t> parse_size_range(std::string_view text) {
  const std::size_t dots = text.find("..");
  if (dots == std::string_view::npos) return {};
  const auto refusal = [&](const std::string& cause) {
    return InputError(fmt::format("the range {} {}", in_quotes(text), cause));
  };
  const std::size_t colon = std::min(text.find(':', dots), text.size());
  const std::string rule = colon < text.size() ? lower_case(trimmed(text.substr(colon + 1))) : "+1";
  if (dots == 0 || colon == dots + 2 || rule.size() < 2 || (rule.front() != '+' && rule.front() != 'x'))
    throw refusal("is not written as 1..64, 8..256:+8 or 1K..1M:x2");
  const int64_t low = parse_size(text.substr(0, dots));
  const int64_t high = parse_size(text.substr(dots + 2, colon - dots - 2));
  const int64_t step = parse_size(rule.substr(1));
  const bool adds = rule.front() == '+';
  if (low > high) throw refusal("runs backwards");
  if (adds ? step == 0 : step < 2 || low == 0) throw refusal("would never reach its end");
  if (adds && (high - low) / step >= kMaxSweepCases) {
    throw refusal(
        fmt::format("has over {} values, which is the limit of a sweep; give it a step, such as :x2",
                    with_commas(kMaxSweepCases)));
  }
  std::vector<int64_t> values{low};
  while (values.back() <= (adds ? high - step : high / step))
    values.push_back(adds ? values.back() + step : values.back() * step);
  return values;
}

}  // namespace headroom
