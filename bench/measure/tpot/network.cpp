#include "bench/measure/tpot/network.hpp"

#include <cmath>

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

void Network::use(const Cublas& cublas, std::span<std::byte> workspace) {
  cublas_ = &cublas;
  cublas_workspace_ = workspace;
  projector_.emplace(cublas, workspace);
}

void Network::project_source(const Pass& pass, const Buffer& matrix, int64_t outputs, void* target) {
  projector_->run({pass.rows, matrix.bytes() / kElementBytes / outputs, outputs, shape_.dtype},
                  pass.query_source, matrix.data(), target, stream_);
}

void Network::embed(int64_t rows, const int* tokens) {
  if (shape_.whole) gather_rows(hidden_rows(rows), ends_.embedding.data(), tokens, hidden_.data(), stream_);
}

void Network::run_layer(std::size_t layer, int64_t rows,
                        const std::function<const void*(const Pass&)>& attend) {
  const Layer& w = layers_[layer];
  const bool whole = shape_.whole;
  const int64_t hidden = shape_.hidden;
  const auto project = [&](const void* input, int64_t inputs, const Buffer& matrix, const Buffer& output,
                           int64_t outputs) {
    projector_->run({rows, inputs, outputs, shape_.dtype, &output == &hidden_}, input, matrix.data(),
                    output.data(), stream_);
  };
  const auto normed = [&](const Buffer& gain) {
    rms_norm(hidden_rows(rows), hidden_.data(), gain.data(), normed_.data(), stream_);
    return normed_.data();
  };

  const void* input = whole ? normed(w.attention_gain) : hidden_.data();
  const int64_t query_rank = w.query_down.bytes() / kElementBytes / hidden;
  project(input, hidden, w.qkv, projected_, w.projected_width);
  if (query_rank > 0) project(input, hidden, w.query_down, low_rank_, query_rank);
  const Pass pass{w, rows, query_rank > 0 ? low_rank_.data() : input, projected_.data()};
  project(attend(pass), w.attended_width, w.out, whole ? hidden_ : normed_, hidden);
  if (!whole) return;
  project(normed(w.mlp_gain), hidden, w.gate_up, gates_, 2 * shape_.mlp);
  gated_activation({rows, shape_.mlp, shape_.dtype}, gates_.data(), activated_.data(), stream_);
  project(activated_.data(), shape_.mlp, w.down, hidden_, hidden);
}

void Network::keep_last_rows(int64_t first, int64_t count, const int* rows) {
  if (!shape_.whole || count == 0) return;
  gather_rows(hidden_rows(count), hidden_.data(), rows + first,
              last_hidden_.data<uint16_t>() + first * shape_.hidden, stream_);
}

void Network::choose(bool first) {
  if (!shape_.whole) return;
  rms_norm(hidden_rows(shape_.step_rows), (first ? last_hidden_ : hidden_).data(), ends_.gain.data(),
           normed_.data(), stream_);
  projector_->run({.rows = shape_.step_rows,
                   .inputs = shape_.hidden,
                   .outputs = shape_.vocabulary,
                   .dtype = shape_.dtype,
                   .float_result = true},
                  normed_.data(), ends_.head.data(), choice_.logits.data(), stream_);
  choose_tokens(searches(), first, stream_);
}

BeamSearches Network::searches() const {
  return {choice_.logits.data<float>(),   choice_.candidates.data<Candidate>(),
          choice_.scores.data<float>(),   choice_.tokens.data<int>(),
          choice_.parents.data<int>(),    static_cast<int>(shape_.step_rows / shape_.beams),
          static_cast<int>(shape_.beams), static_cast<int>(shape_.vocabulary)};
}

}  // namespace headroom
