#pragma once

#include <deque>
#include <functional>

#include "bench/planning/workload.hpp"
#include "kernels/model/layer_ops.hpp"
#include "kernels/model/thin_projection.hpp"
#include "kernels/model/token_choice.hpp"
#include "kernels/runtime/buffer.hpp"
#include "kernels/runtime/projector.hpp"

namespace headroom {

/// What surrounds attention: a Llama-style decoder on seeded random weights.
///
/// At scope `block` it is the two projections alone. With no norm to keep a stack of those in range, every
/// layer reads the same seeded input.
class Network {
 public:
  /// Matrices have a row for each output. Those that a scope has no use for are empty.
  struct Layer {
    int64_t projected_width;
    int64_t attended_width;
    Buffer attention_gain, qkv, out, mlp_gain, gate_up, down;
    /// A latent layer's. `key_up` and `value_up` have a matrix for each head.
    Buffer query_down, query_up, key_up, value_up;
    Buffer index;
  };
  struct Ends {
    Buffer embedding, gain, head;
  };
  /// What the last choice of tokens left, as BeamSearches describes it.
  struct Choice {
    Buffer logits, candidates, scores, tokens, parents;
  };

  Network(const Workload& workload, cudaStream_t stream);

  /// What attention is given in one pass through one layer.
  struct Pass {
    const Layer& weights;
    int64_t rows;
    /// For a latent layer or an indexer: the layer's input, or its projection to the queries' low rank.
    const void* query_source;
    void* projected;
  };

  /// Before anything runs.
  void use(const GpuLimits& gpu, const Cublas& cublas, std::span<std::byte> workspace);

  /// Starts a pass of `rows` tokens.
  void embed(int64_t rows, const int* tokens);
  /// `attend` returns attention's output.
  void run_layer(std::size_t layer, int64_t rows, const std::function<const void*(const Pass&)>& attend);
  /// Projects a pass's `query_source` by a matrix of `outputs` rows.
  void project_source(const Pass& pass, const Buffer& matrix, int64_t outputs, void* target);
  void multiply(const MatrixProduct& product) const {
    cublas_->multiply(product, cublas_workspace_, stream_);
  }
  /// Keeps `count` rows of this pass, from which the step's rows `first` onward choose their first tokens.
  void keep_last_rows(int64_t first, int64_t count, const int* rows);
  /// Chooses tokens after this pass, or the `first` ones after the rows that were kept.
  void choose(bool first);

  [[nodiscard]] BeamSearches searches() const;
  /// Room for the attention output of a whole chunk.
  [[nodiscard]] void* attended() const { return attended_.data(); }
  /// And for a latent layer's queries before they are absorbed.
  [[nodiscard]] void* latent_queries() const { return latent_queries_.data(); }
  [[nodiscard]] cudaStream_t stream() const { return stream_; }

  [[nodiscard]] const NetworkShape& shape() const { return shape_; }
  [[nodiscard]] const std::deque<Layer>& layers() const { return layers_; }
  [[nodiscard]] const Ends& ends() const { return ends_; }
  [[nodiscard]] const Choice& choice() const { return choice_; }

 private:
  /// As one kernel for a few rows, and otherwise on cuBLASLt with the norm and the activation beside it.
  void run(const Linear& linear);
  Buffer seeded(int64_t rows, int64_t columns, float deviation);
  /// Scaled so that outputs are as wide as inputs.
  Buffer weights(int64_t outputs, int64_t inputs);
  [[nodiscard]] Rows hidden_rows(int64_t count) const { return {count, shape_.hidden, shape_.dtype}; }

  NetworkShape shape_;
  cudaStream_t stream_;
  uint64_t seed_ = 1000;
  const GpuLimits* gpu_ = nullptr;
  const Cublas* cublas_ = nullptr;
  std::span<std::byte> cublas_workspace_;
  std::optional<Projector> projector_;
  std::deque<Layer> layers_;
  Ends ends_;
  Buffer hidden_, last_hidden_, normed_, projected_, attended_, low_rank_, latent_queries_, gates_,
      activated_;
  Choice choice_;
};

}  // namespace headroom
