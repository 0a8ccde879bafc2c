#include "bench/cases/request_notation.hpp"

#include <fmt/core.h>

#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"
#include "analysis/text/quantity.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {
namespace {

RequestRun parse_request_group(std::string_view group) {
  const std::size_t q = group.find('q');
  if (q == std::string_view::npos) throw InputError("it has no q");
  const std::size_t s = group.find('s', q);
  RequestRun run{.count = q > 0 ? parse_size(group.substr(0, q)) : 1,
                 .new_tokens = parse_size(group.substr(q + 1, s - q - 1))};
  run.tokens = s != std::string_view::npos ? parse_size(group.substr(s + 1)) : run.new_tokens;
  if (run.count == 0) throw InputError("its count is 0");
  if (run.tokens < run.new_tokens)
    throw InputError("its total is less than its new tokens, which it includes");
  return run;
}

void append_run(std::vector<RequestRun>& requests, const RequestRun& run) {
  if (!requests.empty() && requests.back().new_tokens == run.new_tokens &&
      requests.back().tokens == run.tokens) {
    requests.back().count = checked_sum({requests.back().count, run.count});
  } else {
    requests.push_back(run);
  }
}

std::string tokens_text(int64_t tokens) {
  return tokens > 0 && tokens % kKiB == 0 ? fmt::format("{}k", tokens / kKiB) : std::to_string(tokens);
}

std::string group_text(const RequestRun& run) {
  return fmt::format("{}q{}{}", run.count > 1 ? std::to_string(run.count) : "", tokens_text(run.new_tokens),
                     run.tokens > run.new_tokens ? "s" + tokens_text(run.tokens) : "");
}

}  // namespace

std::vector<RequestRun> parse_requests(std::string_view text) {
  std::vector<RequestRun> requests;
  for (const std::string& group : split(lower_case(trimmed(text)), '_')) {
    try {
      append_run(requests, parse_request_group(group));
    } catch (const InputError& error) {
      throw InputError(
          fmt::format("{} is not a group of requests, [count]q<new>[s<total>] as in 2q1k_32q1s8k: {}",
                      in_quotes(group), error.what()));
    }
  }
  if (requests.empty()) throw InputError("there are no requests; write them as in 2q1k_32q1s8k");
  return requests;
}

std::string requests_text(const std::vector<RequestRun>& requests) {
  std::vector<RequestRun> runs;
  for (const RequestRun& run : requests) append_run(runs, run);
  return joined(collect(runs, group_text), "_");
}

}  // namespace headroom
