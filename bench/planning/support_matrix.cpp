#include "bench/planning/support_matrix.hpp"

#include "bench/planning/call_plan.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

// The kernels' head sizes, and one that has none.
constexpr std::array<int64_t, 4> kHeadSizes{64, 128, 256, 96};

struct Variant {
  Op op;
  const char* name;
  void (*apply)(Problem&);
};

constexpr std::array kVariants{
    Variant{Op::fmha, "causal", [](Problem&) {}},
    Variant{Op::fmha, "full", [](Problem& p) { p.mask = Mask::full; }},
    Variant{Op::fmha, "causal, skip", [](Problem& p) { p.skip = 1; }},
    Variant{Op::decode, "plain", [](Problem&) {}},
    Variant{Op::decode, "skip", [](Problem& p) { p.skip = 1; }},
    Variant{Op::decode, "fp8", [](Problem& p) { p.kv = {KvFormat::Kind::fp8}; }},
    Variant{Op::decode, "kvarn4",
            [](Problem& p) {
              p.kv = {KvFormat::Kind::kvarn, 4, 4};
            }},
};

std::vector<std::string> outcome(const Planned<CallPlan>& planned) {
  const auto* call = std::get_if<CallPlan>(&planned);
  if (call == nullptr) return {"unsupported", "", ""};
  const Plan& plan = call->plan();
  const std::string workspace = readable_bytes(plan.workspace.total_bytes());
  if (plan.fallback) return {"falls back to unfused", "", workspace};
  const Step& step = plan.steps.front();
  if (missing_kernel(step)) return {"claimed, but cannot launch", "", ""};
  return {step.kernel, with_commas(step.shape.shared_bytes()) + " B", workspace};
}

}  // namespace

Table support_matrix(const GpuLimits& gpu, const Defects& defects) {
  constexpr auto kRight = Table::Align::right;
  Table table(
      {{"Op"}, {"Form"}, {"Type"}, {"Head", kRight}, {"Kernel"}, {"Shared", kRight}, {"Workspace", kRight}});
  for (const Variant& variant : kVariants) {
    for (const DType dtype : kDTypes) {
      for (const int64_t head_size : kHeadSizes) {
        Problem problem{.heads = {16, 2, head_size}, .dtype = dtype, .batch = 8, .context = 4096};
        if (variant.op == Op::fmha) problem.q_len = problem.context;
        variant.apply(problem);
        std::vector<std::string> row = outcome(plan_call(variant.op, problem, gpu, defects));
        row.insert(row.begin(),
                   {to_string(variant.op), variant.name, to_string(dtype), std::to_string(head_size)});
        table.add(std::move(row));
      }
    }
  }
  return table;
}

}  // namespace headroom
