#include "bench/planning/support_matrix.hpp"

#include "bench/planning/call_plan.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

// The kernels' head sizes, one that runs in a wider kernel, and one that has none.
constexpr auto kHeadSizes = std::to_array<HeadSizes>(
    {{64, 64}, {128, 128}, {192, 128}, {256, 256}, {512, 512}, {96, 96}, {100, 100}});

constexpr auto kLatentSizes = std::to_array<HeadSizes>({{576, 512}});
constexpr auto kSparseSizes = std::to_array<HeadSizes>({{128, 128}, {576, 512}});

struct Variant {
  Op op;
  const char* name;
  void (*apply)(Problem&);
  std::span<const HeadSizes> sizes = kHeadSizes;
};

void use_fp8(Problem& problem) { problem.kv = {KvFormat::Kind::fp8}; }
void use_lists(Problem& problem) { problem.top_k = 2048; }

constexpr std::array kVariants{
    Variant{Op::fmha, "causal", [](Problem&) {}},
    Variant{Op::fmha, "full", [](Problem& p) { p.mask = Mask::full; }},
    Variant{Op::fmha, "causal, skip", [](Problem& p) { p.skip = 1; }},
    Variant{Op::fmha, "causal, fp8", [](Problem& p) { p.fp8_inputs = true; }},
    Variant{Op::fmha, "sparse", use_lists, kSparseSizes},
    Variant{Op::decode, "plain", [](Problem&) {}},
    Variant{Op::decode, "skip", [](Problem& p) { p.skip = 1; }},
    Variant{Op::decode, "fp8", use_fp8},
    Variant{Op::decode, "kvarn4",
            [](Problem& p) {
              p.kv = {KvFormat::Kind::kvarn, 4, 4};
            }},
    Variant{Op::decode, "latent", [](Problem&) {}, kLatentSizes},
    Variant{Op::decode, "latent, fp8", use_fp8, kLatentSizes},
    Variant{Op::decode, "sparse", use_lists, kSparseSizes},
};

std::vector<std::string> outcome(const Planned<CallPlan>& planned) {
  const auto* call = std::get_if<CallPlan>(&planned);
  if (call == nullptr) return {"unsupported", "", ""};
  const Plan& plan = call->plan();
  const std::string workspace = readable_bytes(plan.workspace.total_bytes());
  if (plan.fallback) return {"falls back to unfused", "", workspace};
  const Step& step = plan.steps.front().kernel == kFmhaTranspose ? plan.steps.back() : plan.steps.front();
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
      for (const auto [key_size, value_size] : variant.sizes) {
        Problem problem{.heads = {16, 2, key_size},
                        .dtype = dtype,
                        .batch = 8,
                        .context = 4096,
                        .value_channels = value_size};
        if (variant.op == Op::fmha) problem.q_len = problem.context;
        if (key_size == kLatentSizes.front().key) {
          problem.values = Values::latent;
          problem.heads.kv = 1;
        }
        variant.apply(problem);
        if (problem.fp8_inputs && dtype != DType::bf16) continue;
        std::vector<std::string> row = outcome(plan_call(variant.op, problem, gpu, defects));
        const std::string head =
            std::to_string(key_size) + (value_size == key_size ? "" : "/" + std::to_string(value_size));
        row.insert(row.begin(), {to_string(variant.op), variant.name, to_string(dtype), head});
        table.add(std::move(row));
      }
    }
  }
  return table;
}

}  // namespace headroom
