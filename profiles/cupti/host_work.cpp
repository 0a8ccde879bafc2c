#include "profiles/cupti/host_work.hpp"

#include <array>
#include <utility>

namespace headroom {
namespace {

constexpr std::chrono::microseconds kShortestReported{10};

bool loads_module(CUpti_CallbackId id) {
  switch (id) {
    case CUPTI_DRIVER_TRACE_CBID_cuModuleLoad:
    case CUPTI_DRIVER_TRACE_CBID_cuModuleLoadData:
    case CUPTI_DRIVER_TRACE_CBID_cuModuleLoadDataEx:
    case CUPTI_DRIVER_TRACE_CBID_cuModuleLoadFatBinary:
    case CUPTI_DRIVER_TRACE_CBID_cuLibraryLoadData:
    case CUPTI_DRIVER_TRACE_CBID_cuLibraryLoadFromFile: return true;
    default: return false;
  }
}

/// A launch is `other` here: its wait is known better from its kernel's record.
HostWork work_of(std::string_view function) {
  using enum HostWork;
  constexpr auto kByPart =
      std::to_array<std::pair<std::string_view, HostWork>>({{"Synchronize", synchronising},
                                                            {"cuMemcpy", synchronising},
                                                            {"Alloc", allocating},
                                                            {"Free", allocating},
                                                            {"cuMemCreate", allocating},
                                                            {"cuMemRelease", allocating},
                                                            {"cuMemMap", allocating},
                                                            {"cuMemUnmap", allocating},
                                                            {"cuMemSetAccess", allocating},
                                                            {"cuModule", loading},
                                                            {"cuLibrary", loading},
                                                            {"cuLink", loading},
                                                            {"cuKernel", loading},
                                                            {"cuFunc", loading},
                                                            {"cuGraphInstantiate", loading}});
  for (const auto& [part, work] : kByPart) {
    if (function.find(part) != std::string_view::npos) return work;
  }
  return other;
}

}  // namespace

void report_host_work(CUpti_CallbackId id, const char* function, std::chrono::nanoseconds duration,
                      CudaObserver& observer) {
  if (loads_module(id)) return observer.on_detail(ModuleLoaded{});
  if (duration < kShortestReported) return;
  if (const HostWork work = work_of(function); work != HostWork::other)
    observer.on_detail(SlowCall{work, static_cast<uint64_t>(duration.count())});
}

}  // namespace headroom
