#include "bench/measure/tests/cpu_decoder.hpp"

#include <cmath>
#include <numeric>

#include "kernels/reference/inspect.hpp"

namespace headroom {
namespace {

using Vector = CpuDecoder::Vector;

Vector times(const Vector& matrix, const Vector& x) {
  Vector y;
  for (auto row = matrix.begin(); row != matrix.end(); row += std::ssize(x))
    y.push_back(std::inner_product(x.begin(), x.end(), row, 0.0));
  return y;
}

Vector normed(Vector x, const Vector& gain) {
  const double squares = std::inner_product(x.begin(), x.end(), x.begin(), 0.0);
  const double rms = std::sqrt(squares / static_cast<double>(x.size()) + kNormEpsilon);
  for (std::size_t i = 0; i < x.size(); ++i) x[i] *= (1 + gain[i]) / rms;
  return x;
}

Vector activated(const Vector& gate_up) {
  Vector y(gate_up.size() / 2);
  for (std::size_t i = 0; i < y.size(); ++i)
    y[i] = gate_up[i] / (1 + std::exp(-gate_up[i])) * gate_up[y.size() + i];
  return y;
}

void add(Vector& x, const Vector& y) {
  std::transform(x.begin(), x.end(), y.begin(), x.begin(), std::plus());
}

}  // namespace

CpuDecoder::CpuDecoder(const Network& network, std::vector<Problem> calls, cudaStream_t stream)
    : shape_(network.shape()), calls_(std::move(calls)) {
  const auto copy = [&](const Buffer& buffer) {
    const std::vector<float> values =
        read_rows(buffer.data(), shape_.dtype, buffer.bytes() / kElementBytes, {0}, stream);
    return Vector(values.begin(), values.end());
  };
  for (const Network::Layer& w : network.layers())
    layers_.push_back(
        {copy(w.attention_gain), copy(w.qkv), copy(w.out), copy(w.mlp_gain), copy(w.gate_up), copy(w.down)});
  embedding_ = copy(network.ends().embedding);
  gain_ = copy(network.ends().gain);
  head_ = copy(network.ends().head);
}

void CpuDecoder::rotate(const Heads& heads, Vector& qkv, int64_t position) {
  const int64_t half = heads.size / 2;
  for (int64_t head = 0; head < heads.q + heads.kv; ++head) {
    for (int64_t i = 0; i < half; ++i) {
      const double angle = static_cast<double>(position) /
                           std::pow(kRotaryBase, static_cast<double>(i) / static_cast<double>(half));
      double& low = qkv[2 * head * half + i];
      double& high = qkv[(2 * head + 1) * half + i];
      std::tie(low, high) = std::pair(low * std::cos(angle) - high * std::sin(angle),
                                      high * std::cos(angle) + low * std::sin(angle));
    }
  }
}

Vector CpuDecoder::attend(const Problem& call, const std::vector<Vector>& qkv, int64_t position) {
  const auto [q_heads, kv_heads, size] = call.heads;
  const int64_t value_size = call.value_size();
  const int64_t first_token = call.window > 0 ? std::max<int64_t>(position + 1 - call.window, 0) : 0;
  Vector output(q_heads * value_size);
  for (int64_t head = 0; head < q_heads; ++head) {
    const auto query = qkv[position].begin() + head * size;
    const int64_t kv_head = head / call.heads.group();
    const int64_t key = (q_heads + kv_head) * size;
    const int64_t value = (q_heads + kv_heads) * size + kv_head * value_size;
    double sum = 0;
    for (int64_t token = first_token; token <= position; ++token) {
      const double weight =
          std::exp(std::inner_product(query, query + size, qkv[token].begin() + key, 0.0) * call.scale());
      sum += weight;
      for (int64_t i = 0; i < value_size; ++i)
        output[head * value_size + i] += weight * qkv[token][value + i];
    }
    for (int64_t i = 0; i < value_size; ++i) output[head * value_size + i] /= sum;
  }
  return output;
}

void CpuDecoder::feed(Sequence& sequence, int token) const {
  const int64_t position = std::ssize(sequence.logits);
  sequence.qkv.resize(layers_.size());
  Vector x(embedding_.begin() + token * shape_.hidden, embedding_.begin() + (token + 1) * shape_.hidden);
  for (std::size_t depth = 0; depth < layers_.size(); ++depth) {
    const Layer& w = layers_[depth];
    rotate(calls_[depth].heads, sequence.qkv[depth].emplace_back(times(w.qkv, normed(x, w.attention_gain))),
           position);
    add(x, times(w.out, attend(calls_[depth], sequence.qkv[depth], position)));
    add(x, times(w.down, activated(times(w.gate_up, normed(x, w.mlp_gain)))));
  }
  sequence.logits.push_back(times(head_, normed(x, gain_)));
}

}  // namespace headroom
