#include "bench/cases/shard.hpp"

#include <fmt/core.h>

#include "analysis/text/names.hpp"
#include "analysis/text/quantity.hpp"
#include "bench/cases/digests.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {

void declare_shard(CommandLine& line, std::optional<Shard>& shard) {
  line.option("--shard", "K/N", "only the Kth of N parts; `headroom merge` joins them",
              [&shard](const std::string& text) {
                const std::vector<std::string> numbers = split(text, '/');
                if (numbers.size() == 2)
                  shard = {.index = parse_size(numbers[0]), .count = parse_size(numbers[1])};
                if (numbers.size() != 2 || shard->index < 1 || shard->index > shard->count)
                  throw InputError("write it as K/N with K from 1 to N, as in 1/4");
              });
}

void keep_shard(Shard& shard, std::vector<Case>& cases) {
  shard.sweep = sweep_digest(cases);
  std::vector<Case> kept;
  int64_t deals = 0;
  Params previous;
  for (Case& c : cases) {
    Params params = params_of(c);
    if (deals == 0 || !are_rivals(previous, params)) ++deals;
    previous = std::move(params);
    if ((deals - 1) % shard.count + 1 == shard.index) kept.push_back(std::move(c));
  }
  if (deals < shard.count)
    throw InputError(fmt::format("--shard: these cases fill only {}", counted(deals, "shard")));
  cases = std::move(kept);
  shard.cases = std::ssize(cases);
}

}  // namespace headroom
