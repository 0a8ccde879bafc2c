// Headroom as a library: plan one decode call, run it, and print what it asked of the GPU.

#include <fmt/core.h>

#include "kernels/decode/decode.hpp"
#include "kernels/reference/seeded_tensors.hpp"
#include "kernels/runtime/device.hpp"
#include "kernels/runtime/stream.hpp"
#include "profiles/cupti/recorder.hpp"

int main() try {
  using namespace headroom;
  const GpuLimits gpu = open_device(0);
  const Problem problem{.heads = {32, 8, 128}, .batch = 4, .context = 32'768};
  validate(problem);
  const Planned<DecodePlan> planned = plan_decode(problem, gpu);
  if (const auto* refusal = std::get_if<Refusal>(&planned)) throw std::runtime_error(refusal->reason);
  const auto& plan = std::get<DecodePlan>(planned);

  // A real caller fills an AttentionTensors with pointers of its own.
  const Stream stream;
  const BatchTables tables(problem, Phase::decode);
  const SeededTensors tensors(tables, {}, stream);
  stream.synchronize();

  Recorder recorder;
  const Buffer memory(plan.workspace.total_bytes());
  const Workspace workspace{memory.data(), plan.workspace};
  prepare_decode(plan, tensors.view(), workspace, stream);
  run_decode(plan, tensors.view(), workspace, stream);
  stream.synchronize();

  const Profile profile = recorder.profile(gpu);
  for (const LaunchRecord& launch : profile.launches)
    fmt::print("{}: {} B of shared memory to spare\n", launch.kernel, launch.diagnosis.margins.shared_bytes);
  fmt::print("workspace: {} B\n", profile.peak_bytes);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 3;
}
