#include "bench/planning/step_sample.hpp"

#include <algorithm>

#include "kernels/plan/tensor_sizes.hpp"

namespace headroom {
namespace {

/// About what attention kernels compute on a data-centre GPU in the time that they read one byte.
constexpr double kFlopsPerByte = 200;

/// Where each stratum ends, in thousandths. One has its middle at 500, and one at 990.
constexpr std::array kStratumEnds{60,  120, 180, 240, 300, 360, 420, 480, 520, 580, 640, 700,
                                  760, 820, 870, 910, 940, 960, 975, 984, 988, 992, 996, 1000};

}  // namespace

double work_of(const Problem& step) {
  return unique_bytes(step, Phase::prefill) + flops(step) / kFlopsPerByte;
}

std::map<int64_t, double> sample_steps(std::vector<StepCost> steps) {
  std::erase_if(steps, [](const StepCost& step) { return step.output_tokens == 0; });
  int64_t tokens = 0;
  for (const StepCost& step : steps) tokens += step.output_tokens;
  std::map<int64_t, double> weights;
  if (steps.size() <= kStratumEnds.size()) {
    for (const StepCost& step : steps)
      weights[step.number] = static_cast<double>(step.output_tokens) / static_cast<double>(tokens);
    return weights;
  }
  std::ranges::sort(steps, {}, [](const StepCost& step) { return std::pair(step.work, step.number); });
  auto step = steps.begin();
  int64_t tokens_before = 0;
  int start = 0;
  for (const int end : kStratumEnds) {
    const int64_t middle = tokens * (start + end) / 2000;
    for (; tokens_before + step->output_tokens <= middle; ++step) tokens_before += step->output_tokens;
    weights[step->number] += (end - start) / 1000.0;
    start = end;
  }
  return weights;
}

}  // namespace headroom
