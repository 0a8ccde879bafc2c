#pragma once

// One token's entry in a latent cache. In 16 bits it is the key: the latent channels, which are also the
// value, and then any rotary ones. In FP8 it is DeepSeek's:
//
//     | 512 E4M3 codes | 4 fp32 scales, one for each 128 codes | the rotary channels, in 16 bits |

#include <cstdint>

namespace headroom::latent {

inline constexpr int kChannels = 512;
inline constexpr int kRotaryChannels = 64;
inline constexpr int kGroupChannels = 128;  ///< That share a scale.
inline constexpr int kGroups = kChannels / kGroupChannels;
inline constexpr int kFp8RotaryOffset = kChannels + kGroups * int{sizeof(float)};

constexpr int64_t fp8_entry_bytes(int64_t key_size, int64_t value_size) {
  return value_size + value_size / kGroupChannels * int64_t{sizeof(float)} + 2 * (key_size - value_size);
}

}  // namespace headroom::latent
