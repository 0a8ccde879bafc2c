#pragma once

#include <algorithm>
#include <cstdint>
#include <random>
#include <vector>

namespace headroom {

/// An even sample of however many values there are. The same values always give the same sample.
/// The mean and the maximum are those of all the values.
class Reservoir {
 public:
  static constexpr std::size_t kCapacity = 512;

  void add(double value) {
    sum_ += value;
    max_ = seen_ == 0 ? value : std::max(max_, value);
    if (++seen_ <= kCapacity) return values_.push_back(value);
    if (const std::uint64_t place = random_() % seen_; place < kCapacity) values_[place] = value;
  }

  [[nodiscard]] const std::vector<double>& values() const { return values_; }
  // There must be a value for these two.
  [[nodiscard]] double mean() const { return sum_ / static_cast<double>(seen_); }
  [[nodiscard]] double max() const { return max_; }

 private:
  std::vector<double> values_;
  std::uint64_t seen_ = 0;
  double sum_ = 0;
  double max_ = 0;
  std::minstd_rand random_;
};

}  // namespace headroom
