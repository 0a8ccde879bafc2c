#pragma once

#include "kernels/kv/kv_cache.hpp"
#include "kernels/plan/mixed_plan.hpp"
#include "kernels/runtime/launcher.hpp"

namespace headroom {

/// The one argument of the kernels that gather a mixed batch's decoders and scatter their outputs.
struct SlotParams {
  AttentionTensors batch;
  /// What the decode kernel is given. A slot's new tokens are the last of its `tokens` rows.
  AttentionTensors slots;
  /// What the pass over the prefix is given. A split's rows are [slot][token][head in its group][KV head].
  AttentionTensors prefix;
  const DecoderSlot* decoders;
  int tokens;
  int q_heads;
  int group;
  int key_octets;  ///< An octet is eight channels.
  int value_octets;
  int prefix_pages;  ///< These two are 0 without that pass.
  int splits;
  DType dtype;
};

Kernels slot_kernels();

}  // namespace headroom
