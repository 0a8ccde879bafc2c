#include "bench/measure/backends/built_in.hpp"

#include "bench/planning/call_plan.hpp"
#include "kernels/decode/decode.hpp"
#include "kernels/fmha/fmha.hpp"
#include "kernels/mixed/mixed.hpp"

namespace headroom {
namespace {

class BuiltInCall final : public Call {
 public:
  BuiltInCall(CallPlan plan, const Cublas& cublas) : plan_(std::move(plan)), cublas_(&cublas) {}

  [[nodiscard]] const WorkspaceLayout& workspace() const override { return plan_.provided; }
  [[nodiscard]] std::optional<std::string> fallback() const override { return plan_.plan().fallback; }

  [[nodiscard]] SkipWalker skip_walker(const BatchTables& tables) const override {
    if (tables.problem().skip == 0) return {};
    if (const auto* decode = std::get_if<DecodePlan>(&plan_.kernels))
      return headroom::skip_walker(*decode, tables);
    return headroom::skip_walker(std::get<FmhaPlan>(plan_.kernels), tables);
  }

  void prepare(const AttentionTensors& tensors, const Workspace& workspace, cudaStream_t stream) override {
    if (const auto* decode = std::get_if<DecodePlan>(&plan_.kernels))
      return prepare_decode(*decode, tensors, workspace, stream);
    if (const auto* batch = std::get_if<MixedPlan>(&plan_.kernels))
      return prepare_mixed(*batch, workspace, stream);
    prepare_fmha(std::get<FmhaPlan>(plan_.kernels), workspace, stream);
  }

  void run(const AttentionTensors& tensors, const Workspace& workspace, cudaStream_t stream) const override {
    if (const auto* decode = std::get_if<DecodePlan>(&plan_.kernels))
      return run_decode(*decode, tensors, workspace, stream);
    if (const auto* batch = std::get_if<MixedPlan>(&plan_.kernels))
      return run_mixed(*batch, tensors, workspace, *cublas_, stream);
    run_fmha(std::get<FmhaPlan>(plan_.kernels), tensors, workspace, *cublas_, stream);
  }

 private:
  CallPlan plan_;
  const Cublas* cublas_;
};

class BuiltInBackend final : public Backend {
 public:
  BuiltInBackend(GpuLimits gpu, Defects defects, const Cublas& cublas)
      : gpu_(std::move(gpu)), defects_(std::move(defects)), cublas_(&cublas) {}

  /// Each kernel declares its own, and the planner names what is missing.
  [[nodiscard]] Features features() const override { return Features::all(); }

  Planned<std::unique_ptr<Call>> plan(Op op, const Problem& problem) override {
    Planned<CallPlan> planned = plan_call(op, problem, gpu_, defects_);
    if (const auto* refusal = std::get_if<Refusal>(&planned)) return *refusal;
    return std::make_unique<BuiltInCall>(std::get<CallPlan>(std::move(planned)), *cublas_);
  }

 private:
  GpuLimits gpu_;
  Defects defects_;
  const Cublas* cublas_;
};

}  // namespace

std::unique_ptr<Backend> make_built_in_backend(const GpuLimits& gpu, const Defects& defects,
                                               const Cublas& cublas) {
  return std::make_unique<BuiltInBackend>(gpu, defects, cublas);
}

}  // namespace headroom
