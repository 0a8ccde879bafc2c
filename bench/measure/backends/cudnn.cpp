#include "bench/measure/backends/cudnn.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <cudnn_frontend.h>
#include <fmt/core.h>

#include "bench/measure/backends/cudnn_forms.hpp"

namespace headroom {
namespace {

namespace fe = cudnn_frontend;

constexpr const char* kRegion = "cudnn";
constexpr int kTrialSamples = 7;

enum Uid : int64_t { kQ = 1, kK, kV, kOut, kSinks, kLogSums, kQScale, kKScale, kFirstScalar };

/// FP8's scalars that do not depend on the inputs, in the order of their uids. V's scale is given as 1, so
/// the output's codes have V's scale, and cannot overflow.
enum Scalar { kVScale, kWeightScale, kWeightFactor, kOutputFactor, kLargestWeight, kLargestOutput, kScalars };
constexpr std::array<float, kScalars> kScalarValues{1, 1.F / 256, 256, 1, 0, 0};

constexpr int64_t uid_of(int scalar) { return int64_t{kFirstScalar} + scalar; }
/// Scalars are kept this many floats apart, since cuDNN expects every tensor to be aligned to 16 bytes.
constexpr int64_t kScalarSpacing = 4;

using Rows = std::array<int64_t, 3>;
using Tensor = std::shared_ptr<fe::graph::Tensor_attributes>;

fe::DiagonalAlignment_t alignment_of(const CudnnForm& form) {
  return form.q_dims[2] == form.kv_dims[2] ? fe::DiagonalAlignment_t::TOP_LEFT
                                           : fe::DiagonalAlignment_t::BOTTOM_RIGHT;
}

/// cap * tanh(score / cap), as cuDNN's pointwise operations. Such a graph has to apply its own mask.
auto soft_cap(float cap, const CudnnForm& form) {
  return [=](const std::shared_ptr<fe::graph::Graph>& graph, const Tensor& scores) {
    const auto mode = [](fe::PointwiseMode_t which) {
      return fe::graph::Pointwise_attributes().set_mode(which);
    };
    const auto times = [&](const Tensor& tensor, float factor) {
      return graph->pointwise(tensor, std::make_shared<fe::graph::Tensor_attributes>(factor),
                              mode(fe::PointwiseMode_t::MUL));
    };
    Tensor capped = times(graph->pointwise(times(scores, 1 / cap), mode(fe::PointwiseMode_t::TANH_FWD)), cap);
    if (!form.causal) return capped;
    return fe::graph::attn::score_modifiers::sliding_window_mask(
        graph, capped, alignment_of(form), form.window > 0 ? std::optional(form.window) : std::nullopt, 0,
        form.q_dims[2], form.kv_dims[2], nullptr, nullptr);
  };
}

/// Makes `tensor` rows of `size` channels.
fe::graph::Tensor_attributes& lay_out(fe::graph::Tensor_attributes& tensor, Uid uid, const Rows& dims,
                                      const Rows& strides, int64_t size) {
  return tensor.set_uid(uid)
      .set_dim({dims[0], dims[1], dims[2], size})
      .set_stride({strides[0] * size, strides[1] * size, strides[2] * size, 1});
}

/// Returns the output and the log-sum-exps.
std::array<Tensor, 2> attend_in_fp8(fe::graph::Graph& graph, const std::array<Tensor, 3>& qkv,
                                    const fe::graph::SDPA_attributes& attention, const CudnnForm& form) {
  const auto as_scalar = [](fe::graph::Tensor_attributes & tensor, int64_t uid) -> auto& {
    return tensor.set_uid(uid)
        .set_dim({1, 1, 1, 1})
        .set_stride({1, 1, 1, 1})
        .set_data_type(fe::DataType_t::FLOAT);
  };
  const auto input = [&](int64_t uid) {
    fe::graph::Tensor_attributes attributes;
    return graph.tensor(as_scalar(attributes, uid));
  };
  const auto [out, log_sums, largest_weight, largest_output] = graph.sdpa_fp8(
      qkv[0], qkv[1], qkv[2], input(kQScale), input(kKScale), input(uid_of(kVScale)),
      input(uid_of(kWeightScale)), input(uid_of(kWeightFactor)), input(uid_of(kOutputFactor)), attention);
  as_scalar(*largest_weight, uid_of(kLargestWeight)).set_output(form.writes_maxima);
  as_scalar(*largest_output, uid_of(kLargestOutput)).set_output(form.writes_maxima);
  return {out, log_sums};
}

fe::DataType_t input_type(const Problem& problem) {
  if (problem.fp8_inputs) return fe::DataType_t::FP8_E4M3;
  return problem.dtype == DType::bf16 ? fe::DataType_t::BFLOAT16 : fe::DataType_t::HALF;
}

std::shared_ptr<fe::graph::Graph> describe(const Problem& problem, const CudnnForm& form) {
  auto graph = std::make_shared<fe::graph::Graph>();
  graph->set_io_data_type(input_type(problem))
      .set_intermediate_data_type(fe::DataType_t::FLOAT)
      .set_compute_data_type(fe::DataType_t::FLOAT);

  const auto input = [&](Uid uid, const Rows& dims, const Rows& strides, int64_t size) {
    fe::graph::Tensor_attributes attributes;
    return graph->tensor(lay_out(attributes, uid, dims, strides, size));
  };

  auto attention = fe::graph::SDPA_attributes()
                       .set_generate_stats(problem.lse)
                       .set_attn_scale(static_cast<float>(problem.scale()));
  if (problem.scores.sinks) {
    const Tensor sinks = input(kSinks, {1, problem.heads.q, 1}, {problem.heads.q, 1, 1}, 1);
    sinks->set_data_type(fe::DataType_t::FLOAT);
    attention.set_sink_token(sinks);
  }
  if (problem.scores.softcap > 0) {
    attention.set_score_mod(soft_cap(problem.scores.softcap, form));
  } else if (form.causal) {
    attention.set_diagonal_band_right_bound(0).set_diagonal_alignment(alignment_of(form));
    if (form.window > 0) attention.set_diagonal_band_left_bound(static_cast<int>(form.window));
  }
  const Tensor q = input(kQ, form.q_dims, form.q_strides, problem.key_size());
  const Tensor k = input(kK, form.kv_dims, form.kv_strides, problem.key_size());
  const Tensor v = input(kV, form.kv_dims, form.kv_strides, problem.value_size());
  const auto [out, log_sums] = problem.fp8_inputs ? attend_in_fp8(*graph, {q, k, v}, attention, form)
                                                  : graph->sdpa(q, k, v, attention);
  lay_out(*out, kOut, form.q_dims, form.q_strides, problem.value_size()).set_output(true);
  if (problem.lse)
    lay_out(*log_sums, kLogSums, form.q_dims, form.q_strides, 1)
        .set_output(true)
        .set_data_type(fe::DataType_t::FLOAT);
  return graph;
}

/// One engine's plan for one description of the problem.
struct Engine {
  std::shared_ptr<fe::graph::Graph> graph;
  int64_t index = 0;
  int64_t first_key = 0;
  fe::HeurMode_t heuristic = fe::HeurMode_t::A;  ///< The first that offers it.
};

/// Adds every engine that any of cuDNN's heuristics offers for the form. Returns cuDNN's reason if there is
/// none.
std::string add_engines(const Problem& problem, const CudnnForm& form, cudnnHandle_t handle,
                        std::vector<Engine>& engines) {
  std::set<std::string> names;  // The heuristics' lists overlap, and building an engine compiles it.
  std::string reason;
  for (const auto heuristic : {fe::HeurMode_t::A, fe::HeurMode_t::B, fe::HeurMode_t::FALLBACK}) {
    const auto graph = describe(problem, form);
    fe::error_t status = graph->validate();
    if (status.is_good()) status = graph->build_operation_graph(handle);
    if (status.is_good()) status = graph->create_execution_plans({heuristic});
    if (status.is_good()) status = graph->check_support();
    for (int64_t index = 0; status.is_good() && index < graph->get_execution_plan_count(); ++index) {
      std::string name;
      if (graph->get_plan_name_at_index(index, name).is_good() && !names.insert(name).second) continue;
      if (graph->build_plan_at_index(index).is_bad()) continue;
      engines.push_back({graph, index, form.first_key, heuristic});
      if (form.has_one_engine) return "";
    }
    if (reason.empty()) reason = status.get_message();
  }
  return reason.substr(0, reason.find('\n'));
}

class CudnnCall final : public Call {
 public:
  CudnnCall(Problem problem, std::vector<Engine> engines, cudnnHandle_t handle, const Timer& timer)
      : problem_(std::move(problem)), engines_(std::move(engines)), handle_(handle), timer_(&timer) {
    int64_t bytes = 0;
    for (const Engine& engine : engines_)
      bytes = std::max(bytes, engine.graph->get_workspace_size_plan_at_index(engine.index));
    if (bytes > 0) workspace_.add(kRegion, bytes);
    if (!problem_.fp8_inputs) return;
    std::vector<float> scalars;
    for (const float value : kScalarValues) scalars.insert(scalars.end(), kScalarSpacing, value);
    scalars_ = Buffer::from(scalars);
  }

  [[nodiscard]] const WorkspaceLayout& workspace() const override { return workspace_; }

  [[nodiscard]] std::map<std::string, double> counters() const override {
    return {{"engines", engines_.size()},
            {"heuristic_a_engines", std::ranges::count(engines_, fe::HeurMode_t::A, &Engine::heuristic)}};
  }

  /// On Hopper, cuDNN's FP8 attention has no finer scales and no 16-bit output.
  [[nodiscard]] Fp8Convention fp8_convention() const override {
    return {.per_tensor_scales = true, .fp8_output = true};
  }

  void unload(const AttentionTensors& tensors, cudaStream_t stream) const override {
    if (problem_.fp8_inputs) widen_fp8_output(problem_, tensors, stream);
  }

  void prepare(const AttentionTensors& tensors, const Workspace& workspace, cudaStream_t stream) override {
    double fastest = INFINITY;
    for (const Engine& engine : engines_) {
      const auto enqueue = [&] { execute(engine, tensors, workspace, stream); };
      if (const double seconds = timer_->cold_median(enqueue, kTrialSamples, stream); seconds < fastest)
        std::tie(fastest, chosen_) = std::pair(seconds, &engine);
    }
  }

  void run(const AttentionTensors& tensors, const Workspace& workspace, cudaStream_t stream) const override {
    execute(*chosen_, tensors, workspace, stream);
  }

 private:
  void execute(const Engine& engine, const AttentionTensors& tensors, const Workspace& workspace,
               cudaStream_t stream) const {
    cudnnSetStream(handle_, stream);
    const auto visible = [&](void* cache, int64_t size) {
      return static_cast<std::byte*>(cache) + engine.first_key * size * problem_.input_bytes();
    };
    std::unordered_map<int64_t, void*> addresses{{kQ, const_cast<void*>(tensors.q)},
                                                 {kK, visible(tensors.kv.k, problem_.key_size())},
                                                 {kV, visible(tensors.kv.v, problem_.value_size())},
                                                 {kOut, tensors.out}};
    if (problem_.scores.sinks) addresses[kSinks] = const_cast<float*>(tensors.sinks);
    if (problem_.lse) addresses[kLogSums] = tensors.lse;
    if (problem_.fp8_inputs) {
      addresses[kQScale] = const_cast<float*>(tensors.q_scales);
      addresses[kKScale] = const_cast<float*>(tensors.k_scales);
      for (int scalar = 0; scalar < kScalars; ++scalar)
        addresses[uid_of(scalar)] = scalars_.data<float>() + scalar * kScalarSpacing;
    }
    fe::error_t status =
        engine.graph->execute_plan_at_index(handle_, addresses, workspace.region(kRegion), engine.index);
    if (status.is_bad()) throw LaunchError(cudaErrorUnknown, "cuDNN failed: " + status.get_message());
  }

  Problem problem_;
  std::vector<Engine> engines_;
  const Engine* chosen_ = nullptr;
  WorkspaceLayout workspace_;
  Buffer scalars_;
  cudnnHandle_t handle_;
  const Timer* timer_;
};

class CudnnBackend final : public Backend {
 public:
  explicit CudnnBackend(const Timer& timer) : timer_(&timer) {
    cudnnHandle_t handle = nullptr;
    if (cudnnCreate(&handle) == CUDNN_STATUS_SUCCESS) handle_.reset(handle);
  }

  [[nodiscard]] Features features() const override {
    return {Feature::window, Feature::cached_tokens, Feature::cross_beams,
            Feature::scale,  Feature::value_size,    Feature::softcap,
            Feature::sinks,  Feature::lse,           Feature::fp8_inputs};
  }
  [[nodiscard]] Layout layout_for(Op /*op*/, Layout /*asked*/) const override { return Layout::contiguous; }

  Planned<std::unique_ptr<Call>> plan(Op op, const Problem& problem) override {
    if (!handle_) return Refusal{"cuDNN did not start"};
    if (op != Op::decode && op != Op::fmha) return Refusal{"the cuDNN backend runs decode and fmha"};
    std::vector<Engine> engines;
    std::string reason;
    for (const CudnnForm& form : cudnn_forms(problem))
      reason = add_engines(problem, form, handle_.get(), engines);
    if (engines.empty()) return Refusal{"cuDNN has no engine for this: " + reason};
    return std::make_unique<CudnnCall>(problem, std::move(engines), handle_.get(), *timer_);
  }

 private:
  Owned<cudnnHandle_t, cudnnDestroy> handle_;
  const Timer* timer_;
};

}  // namespace

std::unique_ptr<Backend> make_cudnn_backend(const Timer& timer) {
  return std::make_unique<CudnnBackend>(timer);
}

std::optional<std::string> cudnn_version() {
  const std::size_t version = cudnnGetVersion();
  return fmt::format("{}.{}.{}", version / 10'000, version / 100 % 100, version % 100);
}

}  // namespace headroom
