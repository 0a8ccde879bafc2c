#pragma once

#include <bit>
#include <concepts>
#include <cstdint>

namespace headroom {

/// An int that the host prepares and a kernel divides by. A GPU has no integer division: its stand-in is a
/// chain of some twenty dependent instructions, and this is three. The dividend must not be negative.
class Divisor {
 public:
  /// With s = ceil(log2(value)), the multiplier is 2^(31 + s) / value rounded up. For a 31-bit dividend
  /// that adds under 2^-s, and so under 1 / value, to the quotient, whose floor stays exact.
  constexpr Divisor(int value = 0)  // NOLINT(google-explicit-constructor): it stands in for an int
      : value_(value) {
    if (value <= 0) return;
    shift_ = static_cast<std::uint32_t>(std::bit_width(static_cast<std::uint32_t>(value - 1)));
    multiplier_ = static_cast<std::uint32_t>(((std::uint64_t{1} << (31 + shift_)) + value - 1) / value);
  }

  constexpr operator int() const { return value_; }  // NOLINT(google-explicit-constructor)

  // Templates, so that a dividend of another type gets the built-in operators.
  friend constexpr int operator/(std::same_as<int> auto dividend, const Divisor& divisor) {
    const std::uint64_t product = std::uint64_t{2U * dividend} * divisor.multiplier_;
    return static_cast<int>(static_cast<std::uint32_t>(product >> 32) >> divisor.shift_);
  }
  friend constexpr int operator%(std::same_as<int> auto dividend, const Divisor& divisor) {
    return dividend - dividend / divisor * divisor.value_;
  }

 private:
  int value_;
  std::uint32_t multiplier_ = 0;
  std::uint32_t shift_ = 0;
};

}  // namespace headroom
