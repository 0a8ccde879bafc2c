#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kernels/plan/arithmetic.hpp"

namespace headroom {

/// The values of one axis that a search may try: the multiples of a step, or the powers of two,
/// between two ends.
class SearchRange {
 public:
  static constexpr int64_t kPowersOfTwo = 0;  ///< As a step.
  static constexpr int64_t kLargestEnd = int64_t{1} << 60;

  /// Moves each end inwards to a value. Throws InputError if there is none between them.
  SearchRange(std::string axis, int64_t low, int64_t high, int64_t step = 1);

  /// From "context=1..8M" and "64" or "pow2". Throws InputError.
  static SearchRange parse(std::string_view text, std::string_view step);

  [[nodiscard]] const std::string& axis() const { return axis_; }
  [[nodiscard]] int64_t low() const { return value_at(first_); }
  [[nodiscard]] int64_t high() const { return value_at(last_); }
  [[nodiscard]] int64_t size() const { return last_ - first_ + 1; }
  [[nodiscard]] int64_t step() const { return step_; }

  /// The range's largest value up to `value`, or else its smallest.
  [[nodiscard]] int64_t floor(int64_t value) const;

  /// Halfway between two of its values. It is `below` if they are neighbours.
  [[nodiscard]] int64_t middle(int64_t below, int64_t above) const;

  /// Both ends, and between them `rungs` even steps from each power of two to the next.
  [[nodiscard]] std::vector<int64_t> ladder(int rungs) const;

 private:
  [[nodiscard]] int64_t value_at(int64_t index) const;
  /// Of the largest value up to `value`, within the range or not.
  [[nodiscard]] int64_t index_of(int64_t value) const;

  std::string axis_;
  int64_t step_;
  int64_t first_;
  int64_t last_;
};

}  // namespace headroom
