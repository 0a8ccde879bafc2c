#include "bench/measure/card.hpp"

#include <fmt/core.h>

#include "bench/cases/backends.hpp"
#include "bench/cases/build_info.hpp"
#include "bench/measure/backends/built_in.hpp"
#include "bench/measure/backends/cudnn.hpp"
#include "bench/measure/backends/plugin.hpp"
#include "bench/measure/ceilings.hpp"
#include "kernels/runtime/device.hpp"
#include "profiles/cupti/hooks.hpp"
#include "profiles/nvtx_range.hpp"
#include "profiles/other_tools.hpp"

namespace headroom {
namespace {

std::string bus_id_of(int device) {
  std::array<char, 32> bus_id{};
  check(cudaDeviceGetPCIBusId(bus_id.data(), bus_id.size(), device), "reading the GPU's bus address");
  return bus_id.data();
}

std::size_t stack_limit() {
  std::size_t bytes = 0;
  check(cudaDeviceGetLimit(&bytes, cudaLimitStackSize), "reading the size of a thread's stack");
  return bytes;
}

}  // namespace

Card::Card(int device, Defects active_defects, bool use_cupti)
    : gpu(open_device(device)),
      defects(std::move(active_defects)),
      hooks_wanted(use_cupti),
      nvml(bus_id_of(device)),
      stack_bytes_(stack_limit()) {
  if (other_tool() == kComputeSanitizer) return;
  const NvtxRange range("ceilings");
  ceilings = measure_ceilings(timer, cublas, stream);
}

Backend& Card::backend(const Case& c) {
  std::unique_ptr<Backend>& backend = backends_[c.backend_file.empty() ? c.backend : c.backend_file];
  if (backend) return *backend;
  if (runs_in_python(c)) return *(backend = load_python(c, *this));
  if (!c.backend_file.empty()) return *(backend = make_plugin_backend(c.backend_file));
  backend =
      c.backend == kBuiltInBackend ? make_built_in_backend(gpu, defects, cublas) : make_cudnn_backend(timer);
  return *backend;
}

void Card::shrink_stacks() const {
  if (stack_limit() > stack_bytes_)
    check(cudaDeviceSetLimit(cudaLimitStackSize, stack_bytes_), "shrinking the thread stacks");
}

Context Card::context() const {
  Context context = base_context(Mode::measured, defects);
  context.gpu = gpu;
  context.ceilings = ceilings;
  context.timing_method = kTimingMethod;
  context.versions["toolkit"] = fmt::format("{}.{}", CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
  context.versions["cupti"] = CuptiHooks::version();
  if (const auto driver = nvml.driver_version()) context.versions["driver"] = *driver;
  if (const auto cudnn = cudnn_version()) context.versions["cudnn"] = *cudnn;
  return context;
}

}  // namespace headroom
