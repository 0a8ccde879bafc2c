#pragma once

#include <cstdint>
#include <random>
#include <vector>

namespace headroom {

/// An even sample of however many values there are. The same values always give the same sample.
class Reservoir {
 public:
  static constexpr std::size_t kCapacity = 512;

  void add(double value) {
    if (++seen_ <= kCapacity) return values_.push_back(value);
    if (const std::uint64_t place = random_() % seen_; place < kCapacity) values_[place] = value;
  }

  [[nodiscard]] const std::vector<double>& values() const { return values_; }

 private:
  std::vector<double> values_;
  std::uint64_t seen_ = 0;
  std::minstd_rand random_;
};

}  // namespace headroom
