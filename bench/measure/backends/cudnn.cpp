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

enum Uid : int64_t { kQ = 1, kK, kV, kOut };

std::shared_ptr<fe::graph::Graph> describe(const Problem& problem, const CudnnForm& form) {
  auto graph = std::make_shared<fe::graph::Graph>();
  graph->set_io_data_type(problem.dtype == DType::bf16 ? fe::DataType_t::BFLOAT16 : fe::DataType_t::HALF)
      .set_intermediate_data_type(fe::DataType_t::FLOAT)
      .set_compute_data_type(fe::DataType_t::FLOAT);

  const auto tensor = [&](Uid uid, const std::vector<int64_t>& dims, const std::vector<int64_t>& strides) {
    return graph->tensor(fe::graph::Tensor_attributes().set_uid(uid).set_dim(dims).set_stride(strides));
  };

  auto attention = fe::graph::SDPA_attributes().set_generate_stats(false).set_attn_scale(
      static_cast<float>(problem.scale()));
  if (form.causal) {
    const bool is_square = form.q_dims[2] == form.kv_dims[2];
    attention.set_diagonal_band_right_bound(0).set_diagonal_alignment(
        is_square ? fe::DiagonalAlignment_t::TOP_LEFT : fe::DiagonalAlignment_t::BOTTOM_RIGHT);
    if (form.window > 0) attention.set_diagonal_band_left_bound(static_cast<int>(form.window));
  }
  const auto out =
      graph->sdpa(tensor(kQ, form.q_dims, form.q_strides), tensor(kK, form.kv_dims, form.kv_strides),
                  tensor(kV, form.kv_dims, form.kv_strides), attention)[0];
  out->set_output(true).set_uid(kOut).set_dim(form.q_dims).set_stride(form.q_strides);
  return graph;
}

/// One engine's plan for one description of the problem.
struct Engine {
  std::shared_ptr<fe::graph::Graph> graph;
  int64_t index = 0;
  int64_t first_key_bytes = 0;
};

/// Adds every engine that any of cuDNN's heuristics offers for the form. Returns cuDNN's reason if there is
/// none.
std::string add_engines(const Problem& problem, const CudnnForm& form, cudnnHandle_t handle,
                        std::vector<Engine>& engines) {
  const auto graph = describe(problem, form);
  fe::error_t status = graph->validate();
  if (status.is_good()) status = graph->build_operation_graph(handle);
  if (status.is_good())
    status = graph->create_execution_plans({fe::HeurMode_t::A, fe::HeurMode_t::B, fe::HeurMode_t::FALLBACK});
  if (status.is_good()) status = graph->check_support();
  std::set<std::string> names;  // The heuristics' lists overlap, and building an engine compiles it.
  for (int64_t index = 0; status.is_good() && index < graph->get_execution_plan_count(); ++index) {
    std::string name;
    if (graph->get_plan_name_at_index(index, name).is_good() && !names.insert(name).second) continue;
    if (graph->build_plan_at_index(index).is_good())
      engines.push_back({graph, index, form.first_key * problem.heads.size * kElementBytes});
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
    const auto visible = [&](void* cache) { return static_cast<std::byte*>(cache) + engine.first_key_bytes; };
    std::unordered_map<int64_t, void*> addresses{{kQ, const_cast<void*>(tensors.q)},
                                                 {kK, visible(tensors.kv.k)},
                                                 {kV, visible(tensors.kv.v)},
                                                 {kOut, tensors.out}};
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

  [[nodiscard]] Features features() const override {
    return {Feature::window, Feature::cached_tokens, Feature::cross_beams, Feature::scale};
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
