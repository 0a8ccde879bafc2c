#include "kernels/plan/arithmetic.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "kernels/plan/errors.hpp"

namespace headroom {
namespace {

constexpr int64_t kLargestSize = int64_t{1} << 62;

[[noreturn]] void throw_overflow(std::initializer_list<int64_t> values, const char* sign) {
  throw InputError(fmt::format("a size of {} overflows; lower the context, batch, beams or heads",
                               fmt::join(values, sign)));
}

}  // namespace

int64_t checked_product(std::initializer_list<int64_t> factors) {
  int64_t product = 1;
  for (const int64_t factor : factors) {
    if (__builtin_mul_overflow(product, factor, &product) || product > kLargestSize) {
      throw_overflow(factors, " x ");
    }
  }
  return product;
}

int64_t checked_sum(std::initializer_list<int64_t> terms) {
  int64_t sum = 0;
  for (const int64_t term : terms) {
    if (__builtin_add_overflow(sum, term, &sum) || sum > kLargestSize) throw_overflow(terms, " + ");
  }
  return sum;
}

}  // namespace headroom
