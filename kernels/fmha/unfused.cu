// What surrounds the unfused path's two cuBLAS products: padding and transposing the inputs, building the
// mask, the softmax, and gathering the output. A warp takes a row at a time, of any head size.

#include "kernels/device/score_options.cuh"
#include "kernels/device/softmax.cuh"
#include "kernels/fmha/fmha_params.hpp"

namespace headroom {
namespace {

/// A row of a padded [batch][heads][tokens] tensor.
struct PaddedRow {
  int64_t index;
  int request;
  int head;
  int token;
};

template <typename Visit>
__device__ void for_each_row(const UnfusedParams& p, int heads, int tokens, Visit visit) {
  const int64_t rows = int64_t{p.schedule.batch} * heads * tokens;
  for (int64_t row = warp_in_grid(); row < rows; row += warps_in_grid()) {
    visit(PaddedRow{row, static_cast<int>(row / tokens / heads), static_cast<int>(row / tokens % heads),
                    static_cast<int>(row % tokens)});
  }
}

__device__ int q_heads(const UnfusedParams& p) { return p.schedule.kv_heads * p.schedule.group; }
__device__ int queries_of(const UnfusedParams& p, int request) {
  return p.first_query[request + 1] - p.first_query[request];
}

/// A negative `source_row` writes zeros.
__device__ void copy_row(int size, void* target, int64_t target_row, const void* source, int64_t source_row) {
  for (int channel = lane_in_warp(); channel < size; channel += kWarpThreads) {
    static_cast<uint16_t*>(target)[target_row * size + channel] =
        source_row < 0 ? 0 : static_cast<const uint16_t*>(source)[source_row * size + channel];
  }
}

/// Negative for a row that is padding.
__device__ int64_t output_row(const UnfusedParams& p, const PaddedRow& row) {
  if (row.token >= queries_of(p, row.request)) return -1;
  return int64_t{p.first_query[row.request] + row.token} * q_heads(p) + row.head;
}

}  // namespace

__global__ void unfused_pad(const UnfusedParams p) {
  for_each_row(p, q_heads(p), p.padded_queries, [&](const PaddedRow& row) {
    const int64_t source = (p.first_query[row.request] + row.token) * p.q_token_stride + row.head;
    copy_row(p.head_size, p.padded_q, row.index, p.q, row.token < queries_of(p, row.request) ? source : -1);
  });
  for_each_row(p, p.schedule.kv_heads, p.padded_keys, [&](const PaddedRow& row) {
    const int64_t source =
        row.token < p.kv.lengths[row.request] ? p.kv.row_of(row.request, row.head, row.token) : -1;
    copy_row(p.head_size, p.padded_k, row.index, p.kv.k, source);
    copy_row(p.value_size, p.padded_v, row.index, p.kv.v, source);
  });
}

__global__ void unfused_mask(const UnfusedParams p) {
  for_each_row(p, 1, p.padded_queries, [&](const PaddedRow& row) {
    const int length = p.kv.lengths[row.request];
    const int position = length - queries_of(p, row.request) + row.token;
    const KeyRange visible{p.first_key(position), p.causal ? min(position + 1, length) : length};
    for (int key = lane_in_warp(); key < p.padded_keys; key += kWarpThreads) {
      p.mask[row.index * p.padded_keys + key] =
          to_element(p.dtype, key >= visible.begin && key < visible.end ? 0.f : -INFINITY);
    }
  });
}

__global__ void unfused_softmax(const UnfusedParams p) {
  const ScoreOptions options(p.scoring, p.score_scale);
  for_each_row(p, q_heads(p), p.padded_queries, [&](const PaddedRow& row) {
    // The keys are padded to a multiple of 8, so a lane takes four at a time.
    const int quads = p.padded_keys / 4;
    const auto* scores = reinterpret_cast<const float4*>(p.scores) + row.index * quads;
    const auto* mask = reinterpret_cast<const ushort4*>(p.mask) +
                       (int64_t{row.request} * p.padded_queries + row.token) * quads;
    const auto masked = [&](int quad) {
      const auto one = [&](float score, uint16_t bias) {
        return options(score) * options.scale() + to_float(p.dtype, bias);
      };
      const float4 s = scores[quad];
      const ushort4 m = mask[quad];
      return float4{one(s.x, m.x), one(s.y, m.y), one(s.z, m.z), one(s.w, m.w)};
    };

    RowStats stats;
    for (int quad = lane_in_warp(); quad < quads; quad += kWarpThreads) {
      const float4 s = masked(quad);
      for (const float score : {s.x, s.y, s.z, s.w}) stats.merge({score, 1.f});
    }
    stats = reduce_warp(stats, [](RowStats mine, const RowStats& theirs) {
      mine.merge(theirs);
      return mine;
    });
    stats.close(sink_of(p, row.head));
    if (const int64_t index = output_row(p, row); p.lse != nullptr && index >= 0)
      p.lse[index] = stats.log_sum();

    const auto weight = [&, scale = normaliser(stats.sum)](float score) {
      return fast_exp2(score - stats.max) * scale;
    };
    for (int quad = lane_in_warp(); quad < quads; quad += kWarpThreads) {
      const float4 s = masked(quad);
      reinterpret_cast<uint2*>(p.probabilities)[row.index * quads + quad] = {
          pack(p.dtype, weight(s.x), weight(s.y)), pack(p.dtype, weight(s.z), weight(s.w))};
    }
  });
}

__global__ void unfused_unpad(const UnfusedParams p) {
  for_each_row(p, q_heads(p), p.padded_queries, [&](const PaddedRow& row) {
    if (const int64_t index = output_row(p, row); index >= 0)
      copy_row(p.value_size, p.out, index, p.padded_output, row.index);
  });
}

Kernels unfused_kernels() {
  return {{kUnfusedPad, unfused_pad},
          {kUnfusedMask, unfused_mask},
          {kUnfusedSoftmax, unfused_softmax},
          {kUnfusedUnpad, unfused_unpad}};
}

}  // namespace headroom
