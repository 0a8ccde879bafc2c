#include "bench/measure/backends/cudnn.hpp"

#include <algorithm>
#include <cmath>

#include <cudnn_frontend.h>
#include <fmt/core.h>

#include "kernels/plan/refusals.hpp"

namespace headroom {
namespace {

namespace fe = cudnn_frontend;

constexpr const char* kRegion = "cudnn";
constexpr int kTrialSamples = 7;

enum Uid : int64_t { kQ = 1, kK, kV, kOut };

/// How a group's query heads are shown to cuDNN. With one new token they can pass for that many tokens of one
/// head, which some of its engines like better.
enum class GroupForm { grouped, as_tokens };

std::shared_ptr<fe::graph::Graph> describe(const Problem& problem, GroupForm form) {
  const auto [q_heads, kv_heads, size] = problem.heads;
  const int64_t queries = problem.q_len * problem.beams;
  auto graph = std::make_shared<fe::graph::Graph>();
  graph->set_io_data_type(problem.dtype == DType::bf16 ? fe::DataType_t::BFLOAT16 : fe::DataType_t::HALF)
      .set_intermediate_data_type(fe::DataType_t::FLOAT)
      .set_compute_data_type(fe::DataType_t::FLOAT);

  // Dimensions are [batch][head][token][channel], whatever the strides say.
  const int64_t group = problem.heads.group();
  std::vector<int64_t> q_dims{problem.batch, q_heads, queries, size};
  std::vector<int64_t> q_strides{queries * q_heads * size, size, q_heads * size, 1};
  if (form == GroupForm::as_tokens) {
    q_dims = {problem.batch, kv_heads, group, size};
    q_strides = {q_heads * size, group * size, size, 1};
  }
  const std::vector<int64_t> kv_dims{problem.batch, kv_heads, problem.context, size};
  const std::vector<int64_t> kv_strides{kv_heads * problem.context * size, problem.context * size, size, 1};
  const auto tensor = [&](Uid uid, const std::vector<int64_t>& dims, const std::vector<int64_t>& strides) {
    return graph->tensor(fe::graph::Tensor_attributes().set_uid(uid).set_dim(dims).set_stride(strides));
  };

  auto attention = fe::graph::SDPA_attributes().set_generate_stats(false).set_attn_scale(
      1 / std::sqrt(static_cast<float>(size)));
  if (problem.causal() && (problem.q_len > 1 || problem.window > 0)) {
    attention.set_diagonal_band_right_bound(0).set_diagonal_alignment(
        problem.q_len == problem.context ? fe::DiagonalAlignment_t::TOP_LEFT
                                         : fe::DiagonalAlignment_t::BOTTOM_RIGHT);
    if (problem.window > 0) attention.set_diagonal_band_left_bound(static_cast<int>(problem.window));
  }
  const auto out = graph->sdpa(tensor(kQ, q_dims, q_strides), tensor(kK, kv_dims, kv_strides),
                               tensor(kV, kv_dims, kv_strides), attention)[0];
  out->set_output(true).set_uid(kOut).set_dim(q_dims).set_stride(q_strides);
  return graph;
}

/// One engine's plan for one description of the problem.
struct Engine {
  std::shared_ptr<fe::graph::Graph> graph;
  int64_t index = 0;
};

/// Adds every engine that takes the graph. Returns cuDNN's reason if none does.
std::string add_engines(const std::shared_ptr<fe::graph::Graph>& graph, cudnnHandle_t handle,
                        std::vector<Engine>& engines) {
  fe::error_t status = graph->validate();
  if (status.is_good()) status = graph->build_operation_graph(handle);
  if (status.is_good()) status = graph->create_execution_plans({fe::HeurMode_t::A});
  if (status.is_good()) status = graph->check_support();
  for (int64_t index = 0; status.is_good() && index < graph->get_execution_plan_count(); ++index) {
    if (graph->build_plan_at_index(index).is_good()) engines.push_back({graph, index});
  }
  const std::string reason = status.get_message();
  return reason.substr(0, reason.find('\n'));
}

class CudnnCall final : public Call {
 public:
  CudnnCall(std::vector<Engine> engines, cudnnHandle_t handle, const Timer& timer)
      : engines_(std::move(engines)), handle_(handle), timer_(&timer) {
    int64_t bytes = 0;
    for (const Engine& engine : engines_)
      bytes = std::max(bytes, engine.graph->get_workspace_size_plan_at_index(engine.index));
    if (bytes > 0) workspace_.add(kRegion, bytes);
  }

  [[nodiscard]] const WorkspaceLayout& workspace() const override { return workspace_; }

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
    std::unordered_map<int64_t, void*> addresses{
        {kQ, const_cast<void*>(tensors.q)}, {kK, tensors.kv.k}, {kV, tensors.kv.v}, {kOut, tensors.out}};
    fe::error_t status =
        engine.graph->execute_plan_at_index(handle_, addresses, workspace.region(kRegion), engine.index);
    if (status.is_bad()) throw LaunchError(cudaErrorUnknown, "cuDNN failed: " + status.get_message());
  }

  std::vector<Engine> engines_;
  const Engine* chosen_ = nullptr;
  WorkspaceLayout workspace_;
  cudnnHandle_t handle_;
  const Timer* timer_;
};

class CudnnBackend final : public Backend {
 public:
  explicit CudnnBackend(const Timer& timer) : timer_(&timer) {
    cudnnHandle_t handle = nullptr;
    if (cudnnCreate(&handle) == CUDNN_STATUS_SUCCESS) handle_.reset(handle);
  }

  [[nodiscard]] Layout layout_for(Layout /*asked*/) const override { return Layout::contiguous; }

  Planned<std::unique_ptr<Call>> plan(Op op, const Problem& problem) override {
    if (!handle_) return Refusal{"cuDNN did not start"};
    if (op != Op::decode && op != Op::fmha) return Refusal{"the cuDNN backend runs decode and fmha"};
    if (!problem.lengths.empty() || problem.has_beam_tokens() || problem.kv.quantised()) {
      return Refusal{
          "the cuDNN backend takes equal lengths, a 16-bit cache, and beams only in cross-attention"};
    }
    if (auto refusal = asks_for_our_kernels(problem)) return *refusal;
    std::vector<Engine> engines;
    const std::string reason = add_engines(describe(problem, GroupForm::grouped), handle_.get(), engines);
    if (problem.q_len * problem.beams == 1 && problem.heads.group() > 1 && problem.window == 0) {
      add_engines(describe(problem, GroupForm::as_tokens), handle_.get(), engines);
    }
    if (engines.empty()) return Refusal{"cuDNN has no engine for this: " + reason};
    return std::make_unique<CudnnCall>(std::move(engines), handle_.get(), *timer_);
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
