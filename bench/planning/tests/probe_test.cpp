// "Supported" must mean exactly "a kernel for this launches within the GPU's limits".

#include <gtest/gtest.h>

#include "bench/planning/call_plan.hpp"
#include "profiles/diagnosis.hpp"
#include "profiles/gpus.hpp"

namespace headroom {
namespace {

bool launches(const Step& step, const GpuLimits& gpu) {
  return !missing_kernel(step) && !diagnose(step.kernel, step.shape, gpu).broken_limit;
}

/// From what is compiled and from the diagnosis, without the planner.
bool a_kernel_launches(const Problem& problem, const GpuLimits& gpu) {
  return std::any_of(kFmhaKernels.begin(), kFmhaKernels.end(), [&](const FmhaConfig& kernel) {
    const bool built_for_gpu = kernel.path != Path::hopper || gpu.sm == 90;
    const Step step = launch_step(kernel.name(problem.dtype, problem.skip > 0), 1, int64_t{32} * kernel.warps,
                                  kernel.shared_bytes());
    const bool fits =
        kernel.value_size == kernel.head_size &&
        (problem.skip > 0 ? problem.heads.size == kernel.head_size
                          : problem.heads.size <= kernel.head_size && problem.heads.size % 8 == 0);
    return built_for_gpu && fits && (problem.path == Path::automatic || problem.path == kernel.path) &&
           launches(step, gpu);
  });
}

std::vector<Problem> configurations() {
  std::vector<Problem> all{{.heads = {4, 2}, .context = 500, .q_len = 500}};
  const auto vary = [&](std::initializer_list<int> values, void (*set)(Problem&, int)) {
    for (Problem problem : std::exchange(all, {})) {
      for (const int value : values) {
        set(problem, value);
        all.push_back(problem);
      }
    }
  };
  vary({32, 64, 96, 100, 128, 192, 256, 512, 520}, [](Problem& p, int size) { p.heads.size = size; });
  vary({0, 1}, [](Problem& p, int i) { p.dtype = static_cast<DType>(i); });
  vary({0, 1}, [](Problem& p, int i) { p.mask = static_cast<Mask>(i); });
  vary({0, 1, 2}, [](Problem& p, int i) { p.layout = static_cast<Layout>(i); });
  vary({0, 1, 2}, [](Problem& p, int i) { p.path = static_cast<Path>(i); });
  vary({0, 100}, [](Problem& p, int skip) { p.skip = skip; });
  return all;
}

struct Walk {
  int supported = 0;
  int missed = 0;     ///< A kernel would launch, and the probe says no.
  int false_yes = 0;  ///< The probe says yes, and the launch would fail.
};

Walk walk(std::string_view gpu_name, const Defects& defects) {
  const GpuLimits gpu = load_gpu(std::string(gpu_name));
  Walk walk;
  for (const Problem& problem : configurations()) {
    const Planned<CallPlan> planned = plan_call(Op::fmha, problem, gpu, defects);
    const auto* call = std::get_if<CallPlan>(&planned);
    if (call != nullptr && !call->plan().fallback) {
      ++(launches(call->plan().steps.front(), gpu) ? walk.supported : walk.false_yes);
    } else if (a_kernel_launches(problem, gpu)) {
      ++walk.missed;
    }
  }
  return walk;
}

TEST(Probe, AgreesWithDispatchOnEveryGpu) {
  for (const std::string_view gpu : built_in_gpu_names()) {
    const Walk result = walk(gpu, {});
    const int paths = gpu == "h100" || gpu == "h200" ? 3 : 2;
    EXPECT_EQ(result.supported, (7 + 3) * 2 * 2 * 3 * paths) << gpu;
    EXPECT_EQ(result.missed, 0) << gpu;
    EXPECT_EQ(result.false_yes, 0) << gpu;
  }
}

TEST(Probe, EachDefectBreaksTheAgreementItsOwnWay) {
  for (const std::string_view gpu : built_in_gpu_names()) {
    EXPECT_GT(walk(gpu, {Defect::fmha_probe_miss}).missed, 0) << gpu;
    EXPECT_GT(walk(gpu, {Defect::fmha_probe_subset}).false_yes, 0) << gpu;
  }
}

}  // namespace
}  // namespace headroom
