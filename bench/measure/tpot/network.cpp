#include "bench/measure/tpot/network.hpp"

#include <cmath>
#include <utility>

#include "kernels/reference/random_fill.hpp"

namespace headroom {
namespace {

constexpr float kGainDeviation = 0.1F;

}  // namespace

Network::Network(const Workload& workload, cudaStream_t stream) : shape_(*workload.network), stream_(stream) {
  const int64_t hidden = shape_.hidden;
  const auto gain = [&] { return seeded(shape_.whole ? 1 : 0, hidden, kGainDeviation); };
  for (const Layers& group : workload.groups) {
    const int64_t projected = projected_width(group);
    const int64_t attended = attended_width(group);
    const int64_t source = query_source_width(group, hidden);
    const Problem& problem = group.problem;
    for (int64_t i = 0; i < group.count; ++i) {
      layers_.push_back({projected, attended, gain(), weights(projected, hidden), weights(hidden, attended),
                         gain(), weights(2 * shape_.mlp, hidden), weights(hidden, shape_.mlp)});
      Layer& layer = layers_.back();
      layer.index = weights(group.has_indexer(i) ? group.indexer.input_width(problem.heads.kv) : 0, source);
      if (!group.compression) continue;
      layer.query_down = weights(group.compression->query_rank, hidden);
      layer.query_up = weights(query_width(group), source);
      layer.key_up = weights(problem.heads.q * group.compression->plain_channels, problem.value_size());
      layer.value_up = weights(attended, problem.value_size());
    }
  }
  ends_ = {seeded(shape_.vocabulary, hidden, 1), gain(), weights(shape_.vocabulary, hidden)};

  const auto activations = [&](int64_t width) { return Buffer(shape_.most_rows() * width * kElementBytes); };
  hidden_ = seeded(shape_.most_rows(), hidden, 1);
  normed_ = activations(hidden);
  projected_ = activations(shape_.most_projected_width);
  attended_ = activations(shape_.most_attended_width);
  low_rank_ = activations(shape_.most_query_rank);
  latent_queries_ = activations(shape_.most_latent_query_width);
  gates_ = activations(2 * shape_.mlp);
  activated_ = activations(shape_.mlp);
  if (!shape_.whole) return;

  last_hidden_ = seeded(shape_.step_rows, hidden, 1);  // What a prompt that is only filled in starts from.
  const auto each_row = [&](int64_t count, int64_t bytes) {
    return Buffer(shape_.step_rows * count * bytes);
  };
  choice_ = {each_row(shape_.vocabulary, sizeof(float)), each_row(shape_.beams, sizeof(Candidate)),
             each_row(1, sizeof(float)), each_row(1, sizeof(int)), each_row(1, sizeof(int))};
}

Buffer Network::seeded(int64_t rows, int64_t columns, float deviation) {
  Buffer matrix(rows * columns * kElementBytes);
  ++seed_;  // For an empty one too, so that leaving a matrix out changes no other.
  if (matrix.bytes() > 0)
    fill_runs(matrix.data(), rows, columns, columns, {shape_.dtype, seed_, deviation}, stream_);
  return matrix;
}

Buffer Network::weights(int64_t outputs, int64_t inputs) {
  return seeded(outputs, inputs, 1 / std::sqrt(static_cast<float>(std::max<int64_t>(inputs, 1))));
}

void Network::use(const GpuLimits& gpu, const Cublas& cublas, std::span<std::byte> workspace) {
  gpu_ = &gpu;
  cublas_ = &cublas;
  cublas_workspace_ = workspace;
  projector_.emplace(cublas, workspace);
}

void Network::run(const Linear& linear) {
  Projection shape = linear.shape;
  if (is_thin(shape, *gpu_)) return project_thin(linear, *gpu_, stream_);
  const void* input = linear.input;
  if (linear.gain != nullptr) {
    rms_norm(hidden_rows(shape.rows), input, linear.gain, normed_.data(), stream_);
    input = normed_.data();
  }
  if (!linear.is_gated) return projector_->run(shape, input, linear.weights, linear.output, stream_);
  shape.outputs *= 2;
  projector_->run(shape, input, linear.weights, gates_.data(), stream_);
  gated_activation({shape.rows, linear.shape.outputs, shape.dtype}, gates_.data(), linear.output, stream_);
}

void Network::project_source(const Pass& pass, const Buffer& matrix, int64_t outputs, void* target) {
  run({{pass.rows, matrix.bytes() / kElementBytes / outputs, outputs, shape_.dtype},
       pass.query_source,
       matrix.data(),
       target});
}

void Network::embed(int64_t rows, const int* tokens) {
  if (shape_.whole) gather_rows(hidden_rows(rows), ends_.embedding.data(), tokens, hidden_.data(), stream_);
}

void Network::run_layer(std::size_t layer, int64_t rows,
                        const std::function<const void*(const Pass&)>& attend) {
  const Layer& w = layers_[layer];
  const bool whole = shape_.whole;
  const int64_t hidden = shape_.hidden;
  const auto shape = [&](int64_t inputs, int64_t outputs, bool adds = false) {
    return Projection{rows, inputs, outputs, shape_.dtype, adds};
  };

  Linear qkv{shape(hidden, w.projected_width), hidden_.data(), w.qkv.data(), projected_.data(),
             w.attention_gain.data()};
  // The normed input has to be stored if other projections read it too.
  if (whole && w.query_up.bytes() + w.index.bytes() > 0) {
    rms_norm(hidden_rows(rows), hidden_.data(), std::exchange(qkv.gain, nullptr), normed_.data(), stream_);
    qkv.input = normed_.data();
  }
  run(qkv);
  const int64_t query_rank = w.query_down.bytes() / kElementBytes / hidden;
  if (query_rank > 0) run({shape(hidden, query_rank), qkv.input, w.query_down.data(), low_rank_.data()});
  const void* attended = attend({w, rows, query_rank > 0 ? low_rank_.data() : qkv.input, projected_.data()});
  run({.shape = shape(w.attended_width, hidden, whole),
       .input = attended,
       .weights = w.out.data(),
       .output = (whole ? hidden_ : normed_).data(),
       .follows_attention = true});
  if (!whole) return;
  run({shape(hidden, shape_.mlp), hidden_.data(), w.gate_up.data(), activated_.data(), w.mlp_gain.data(),
       true});
  run({shape(shape_.mlp, hidden, true), activated_.data(), w.down.data(), hidden_.data()});
}

void Network::keep_last_rows(int64_t first, int64_t count, const int* rows) {
  if (!shape_.whole || count == 0) return;
  gather_rows(hidden_rows(count), hidden_.data(), rows + first,
              last_hidden_.data<uint16_t>() + first * shape_.hidden, stream_);
}

void Network::choose(bool first) {
  if (!shape_.whole) return;
  run({.shape = {.rows = shape_.step_rows,
                 .inputs = shape_.hidden,
                 .outputs = shape_.vocabulary,
                 .dtype = shape_.dtype,
                 .float_result = true},
       .input = (first ? last_hidden_ : hidden_).data(),
       .weights = ends_.head.data(),
       .output = choice_.logits.data(),
       .gain = ends_.gain.data()});
  choose_tokens(searches(), first, stream_);
}

BeamSearches Network::searches() const {
  return {choice_.logits.data<float>(),   choice_.candidates.data<Candidate>(),
          choice_.scores.data<float>(),   choice_.tokens.data<int>(),
          choice_.parents.data<int>(),    static_cast<int>(shape_.step_rows / shape_.beams),
          static_cast<int>(shape_.beams), static_cast<int>(shape_.vocabulary)};
}

}  // namespace headroom
