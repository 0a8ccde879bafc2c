#include <algorithm>
#include <cmath>

#include "kernels/device/element.cuh"
#include "kernels/reference/grid_stride.cuh"
#include "kernels/reference/skip_rule.hpp"
#include "kernels/runtime/buffer.hpp"

namespace headroom {
namespace {

/// In natural-log units. Scores summed in floats, in any order, differ by far less.
constexpr double kTooClose = 1e-4;

/// maxima[tile][row] is the largest dot product of that row with a key that it sees in that tile.
__global__ void find_tile_maxima(AttentionTensors tensors, DType dtype, int head_size,
                                 const ReferenceRow* rows, int64_t row_count, const KeyTile* tiles,
                                 int64_t tile_count, float* maxima) {
  for (int64_t item = warp_in_grid(); item < tile_count * row_count; item += warps_in_grid()) {
    const ReferenceRow row = rows[item % row_count];
    const KeyTile tile = tiles[item / row_count];
    const uint16_t* q = static_cast<const uint16_t*>(tensors.q) + row.q_row * head_size;
    float largest = -INFINITY;
    for (int key = max(tile.begin, row.begin); key < min(tile.end, row.end); ++key) {
      const uint16_t* k = static_cast<const uint16_t*>(tensors.kv.k) +
                          tensors.kv.row_of(row.first_sequence, row.kv_head, key) * head_size;
      float dot = 0;
      for (int channel = lane_in_warp(); channel < head_size; channel += kWarpThreads)
        dot += to_float(dtype, q[channel]) * to_float(dtype, k[channel]);
      largest = fmaxf(largest, sum_over_warp(dot));
    }
    if (lane_in_warp() == 0) maxima[item] = largest;
  }
}

}  // namespace

SkipDecisions decide_skips(const Problem& problem, const AttentionTensors& tensors,
                           const std::vector<ReferenceRow>& group, const std::vector<KeyTile>& tiles,
                           int64_t length, cudaStream_t stream) {
  const Buffer device_rows = Buffer::from(group);
  const Buffer device_tiles = Buffer::from(tiles);
  const Buffer device_maxima(group.size() * tiles.size() * sizeof(float));
  launch_strided("finding the tiles' maxima", stream, find_tile_maxima, tensors, problem.dtype,
                 problem.heads.size, device_rows.data<ReferenceRow>(), group.size(),
                 device_tiles.data<KeyTile>(), tiles.size(), device_maxima.data<float>());
  const std::vector<float> maxima = device_maxima.download<float>(stream);

  const double log_lambda = std::min(std::log(static_cast<double>(problem.skip) / length), 0.0);
  SkipDecisions decisions;
  std::vector<double> running(group.size());
  auto maximum = maxima.begin();
  for (const KeyTile& tile : tiles) {
    if (tile.restarts) std::fill(running.begin(), running.end(), -INFINITY);
    double widest_gap = -INFINITY;
    for (double& so_far : running) {
      const double score = *maximum++ * problem.scale();
      if (std::isinf(score)) continue;
      widest_gap = std::max(widest_gap, score - so_far);
      so_far = std::max(so_far, score);
    }
    const bool visible = widest_gap > -INFINITY;
    decisions.skipped.push_back(widest_gap < log_lambda);
    decisions.visible_tiles += visible ? 1 : 0;
    decisions.skipped_tiles += visible && widest_gap < log_lambda ? 1 : 0;
    decisions.too_close |= std::abs(widest_gap - log_lambda) < kTooClose;
  }
  return decisions;
}

}  // namespace headroom
