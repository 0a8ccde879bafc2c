#pragma once

#include <cstdint>

namespace headroom {

/// Output `index` of the SplitMix64 generator.
__device__ inline uint64_t mix_bits(uint64_t index) {
  uint64_t bits = (index + 1) * 0x9E37'79B9'7F4A'7C15;
  bits = (bits ^ bits >> 30) * 0xBF58'476D'1CE4'E5B9;
  bits = (bits ^ bits >> 27) * 0x94D0'49BB'1331'11EB;
  return bits ^ bits >> 31;
}

}  // namespace headroom
