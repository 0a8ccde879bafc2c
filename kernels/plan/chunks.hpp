#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/plan/divisor.hpp"

namespace headroom {

/// Where the chunks of chunked attention start. A call without chunks has one that no sequence fills, so a
/// kernel needs no branch for it.
class Chunks {
 public:
  constexpr explicit Chunks(int64_t tokens = 0) : tokens_(tokens > 0 ? static_cast<int>(tokens) : kEndless) {}

  [[nodiscard]] constexpr bool exist() const { return tokens_ != kEndless; }

  /// The first token of the chunk that holds `position`.
  [[nodiscard]] constexpr int start_of(int position) const {
    return std::max(position, 0) / tokens_ * tokens_;
  }

 private:
  static constexpr int kEndless = (1 << 30) + (1 << 29);

  Divisor tokens_;
};

/// The first key that a query at `position` sees. A window of 0 is none.
constexpr int first_visible_key(int position, int window, const Chunks& chunks) {
  return std::max(window > 0 ? position + 1 - window : 0, chunks.start_of(position));
}

}  // namespace headroom
