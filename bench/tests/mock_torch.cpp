// Stands in for PyTorch's libc10_cuda.so: an allocator that reports its blocks to the profiler. With
// UNKNOWN_VERSION, one of the profiler's functions has gained a parameter.

#include <cstddef>
#include <cstdint>

#ifdef UNKNOWN_VERSION
#define NEW_PARAMETER , bool = false
#else
#define NEW_PARAMETER
#endif

namespace c10 {

struct Device {
  int8_t type = 1;
  int8_t index = 0;
};

int64_t profiled_bytes = 0;

// Weak, so that they are called as imports are.
[[gnu::weak]] void reportMemoryUsageToProfiler(void*, int64_t bytes, size_t, size_t, Device NEW_PARAMETER) {
  profiled_bytes += bytes;
}
[[gnu::weak]] void reportOutOfMemoryToProfiler(int64_t, size_t, size_t, Device) {}

}  // namespace c10

namespace {

constexpr size_t kReservedBytes = 64 << 20;

}  // namespace

/// Returns all that the profiler has been told of.
extern "C" int64_t make_tensor(int64_t bytes) {
  const auto used = static_cast<size_t>(c10::profiled_bytes);
  if (used + bytes > kReservedBytes) {
    c10::reportOutOfMemoryToProfiler(bytes, used, kReservedBytes, {});
  } else {
    c10::reportMemoryUsageToProfiler(reinterpret_cast<void*>(4096 + used), bytes, used + bytes,
                                     kReservedBytes, {});
  }
  return c10::profiled_bytes;
}
