#pragma once

#include "kernels/kv/kv_cache.hpp"
#include "kernels/plan/fmha_plan.hpp"
#include "kernels/plan/skip_counts.hpp"
#include "kernels/runtime/launcher.hpp"
#include "kernels/runtime/row_map.hpp"

namespace headroom {

/// The one argument of the portable kernel.
struct FmhaParams : FmhaGeometry, AttentionTensors {
  float score_scale = 0;
  SkipCounts* skip_counts = nullptr;
  FmhaWorkList work_list;

  [[nodiscard]] constexpr bool has_work_list() const { return work_list.words != nullptr; }
  [[nodiscard]] constexpr FmhaWork work(int item) const {
    return has_work_list() ? work_list.work(item, schedule) : schedule.work(item);
  }
};

struct HopperParams : FmhaParams {
  unsigned* next_claim = nullptr;  ///< Zero between launches.
  RowMap q_map;
  RowMap k_map;
  RowMap v_map;
};

/// FP8's values, as [request][KV head][tile][channel][one line of the tile's tokens].
struct TransposeParams : FmhaParams {
  std::byte* transposed = nullptr;
  int tile_tokens = 0;
};

/// The one argument of the unfused path's kernels. S is the padded number of queries, and T of keys.
struct UnfusedParams : FmhaParams {
  uint16_t* padded_q = nullptr;       ///< [batch][q_heads][S][head_size]
  uint16_t* padded_k = nullptr;       ///< [batch][kv_heads][T][head_size]
  uint16_t* padded_v = nullptr;       ///< [batch][kv_heads][T][value_size]
  uint16_t* mask = nullptr;           ///< [batch][S][T], 0 or minus infinity.
  float* scores = nullptr;            ///< [batch][q_heads][S][T]
  uint16_t* probabilities = nullptr;  ///< Likewise.
  uint16_t* padded_output = nullptr;  ///< [batch][q_heads][S][value_size]
};

Kernels fmha_hopper_kernels();
Kernel fmha_transpose_kernel();
Kernels fmha_portable_kernels();
Kernels unfused_kernels();

}  // namespace headroom
