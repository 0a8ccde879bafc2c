#include "profiles/inject/pytorch_allocator.hpp"

#include <cerrno>

#include <dlfcn.h>

#include "profiles/stream/sender.hpp"

namespace headroom {
namespace {

/// c10::Device, which is passed by value.
struct TorchDevice {
  int8_t type;
  int8_t index;
};

using ReportUsage = void(void* block, int64_t bytes, std::size_t allocated, std::size_t reserved,
                         TorchDevice);
using ReportFailure = void(int64_t bytes, std::size_t allocated, std::size_t reserved, TorchDevice);
constexpr const char* kReportUsage = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE";
constexpr const char* kReportFailure = "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE";

/// A thread with no Python frames, such as the backward pass's, is not unwound for a smaller tensor.
constexpr int64_t kSmallestUnwoundBytes = kMiB;

/// A redirected import has no user pointer, so this is global. It is set before the imports are redirected.
struct {
  ReportUsage* report_usage;
  ReportFailure* report_failure;
  CallSites* sites;
  FreeBytesQuery free_bytes;
} follower;

void unnoticed(const auto& work) noexcept {
  const int program_errno = errno;
  try {
    work();
  } catch (...) {
    send_event(DroppedRecords{1});
  }
  errno = program_errno;
}

void on_usage(void* block, int64_t bytes, std::size_t allocated, std::size_t reserved, TorchDevice device) {
  unnoticed([&] {
    StackId stack = bytes > 0 ? follower.sites->python_stack() : 0;
    if (stack == 0 && bytes >= kSmallestUnwoundBytes) stack = follower.sites->here();
    send_event(TensorEvent{reinterpret_cast<uint64_t>(block), bytes, static_cast<int64_t>(reserved), stack,
                           device.index});
  });
  follower.report_usage(block, bytes, allocated, reserved, device);
}

void on_failure(int64_t bytes, std::size_t allocated, std::size_t reserved, TorchDevice device) {
  unnoticed([&] {
    const CacheShortage shortage{bytes, static_cast<int64_t>(allocated), static_cast<int64_t>(reserved),
                                 follower.free_bytes().value_or(0)};
    send_event(TensorFailure{shortage, follower.sites->here()});
  });
  follower.report_failure(bytes, allocated, reserved, device);
}

}  // namespace

bool follow_pytorch_allocator(const LoadedObject& library, CallSites& sites, FreeBytesQuery free_bytes) {
  void** usage_slot = library.import_slot(kReportUsage);
  void** failure_slot = library.import_slot(kReportFailure);
  // The handle is never closed, so that the originals stay loaded.
  void* handle = dlopen(std::string(library.path).c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (usage_slot == nullptr || failure_slot == nullptr || handle == nullptr) return false;
  follower = {reinterpret_cast<ReportUsage*>(dlsym(handle, kReportUsage)),
              reinterpret_cast<ReportFailure*>(dlsym(handle, kReportFailure)), &sites, free_bytes};
  return follower.report_usage != nullptr && follower.report_failure != nullptr &&
         library.redirect(failure_slot, reinterpret_cast<void*>(on_failure)) &&
         library.redirect(usage_slot, reinterpret_cast<void*>(on_usage));
}

}  // namespace headroom
