#pragma once

#include <compare>

#include "kernels/plan/arithmetic.hpp"

namespace headroom {

struct Dim3 {
  int64_t x = 1;
  int64_t y = 1;
  int64_t z = 1;

  [[nodiscard]] constexpr int64_t volume() const { return x * y * z; }
  auto operator<=>(const Dim3&) const = default;
};

/// What one launch asks of the GPU. Plans predict it and CUPTI observes it, so the two compare directly.
struct LaunchShape {
  Dim3 grid;
  Dim3 block;
  int64_t static_shared_bytes = 0;
  int64_t dynamic_shared_bytes = 0;
  bool opted_in = false;  ///< Whether the kernel's limit was raised past the default 48 KiB.

  [[nodiscard]] constexpr int64_t shared_bytes() const { return static_shared_bytes + dynamic_shared_bytes; }
  auto operator<=>(const LaunchShape&) const = default;
};

}  // namespace headroom
