#pragma once

#include "kernels/kv/kv_cache.hpp"
#include "kernels/plan/decode_plan.hpp"
#include "kernels/plan/skip_counts.hpp"
#include "kernels/runtime/launcher.hpp"
#include "kernels/runtime/row_map.hpp"

namespace headroom {

/// The one argument of every decode and combine kernel.
struct DecodeParams : DecodeGeometry, AttentionTensors {
  float score_scale = 0;
  float* partial_outputs = nullptr;  ///< [rows_per_unit][head_size / 16][slots][16], unnormalised.
  float* partial_stats = nullptr;    ///< [rows_per_unit][slots][max, sum].
  unsigned* counters = nullptr;      ///< One for each unit. They are zero between launches.
  SkipCounts* skip_counts = nullptr;
  Scores scoring;

  /// The tensors' sizes, which for most kernels are constants.
  template <DecodeConfig kKernel>
  [[nodiscard]] constexpr int key_size_in() const {
    return kKernel.pads() ? key_size : kKernel.head_size;
  }
  template <DecodeConfig kKernel>
  [[nodiscard]] constexpr int value_size_in() const {
    return kKernel.pads() ? value_size : kKernel.value_size;
  }
};

struct DecodeHopperParams : DecodeParams {
  Divisor page_tokens;
  int prefetch_tiles = 0;       ///< What a block asks the L2 for while the previous kernel ends.
  bool hides_old_keys = false;  ///< Whether there is a window or there are chunks.
};

struct LatentHopperParams : DecodeHopperParams {
  RowMap q_map;
  RowMap entry_map;  ///< Unused where the entries are gathered.
};

Kernels decode_split_kernels();
Kernels decode_brief_kernels();
Kernels decode_hopper_kernels();
Kernels decode_narrow_kernels();
Kernels sparse_split_kernels();
Kernels latent_portable_kernels();
Kernels latent_hopper_kernels();
Kernels decode_skip_kernels();
Kernels decode_fp8_kernels();
Kernels decode_kvarn_kernels();
Kernel combine_streaming_kernel();
Kernel combine_shared_kernel();
Kernel combine_counter_kernel();

}  // namespace headroom
