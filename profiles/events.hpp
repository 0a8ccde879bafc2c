#pragma once

// What the hooks see of a process. An event's text is valid only during the call that delivers it, and is
// always in a member called `symbol`, `name`, `error` or `file`: that is how the wire format finds it.

#include <string_view>
#include <variant>

#include "profiles/held_memory.hpp"
#include "profiles/launch_log.hpp"
#include "profiles/memory_ledger.hpp"

namespace headroom {

/// The GPU of the first call that had one.
struct GpuSeen {
  std::string_view name;
  int sm = 0;
  int sm_count = 0;
  int64_t shared_opt_in_bytes = 0;
  int64_t shared_per_sm_bytes = 0;
  int64_t memory_bytes = 0;
};

/// A launch on its way into the driver. Its kernels come later, with the same `correlation`.
struct LaunchCall {
  std::string_view symbol;
  uint32_t correlation = 0;
  bool must_run = false;  ///< False for a graph, which may be empty, and while any stream is being captured.
};

/// A kernel's limit of dynamic shared memory was set.
struct OptIn {
  std::string_view symbol;
};

/// A call answered with an error that breaks the context. It comes late, and then from every call.
struct DeviceFault {
  std::string_view error;
  StackId stack = 0;
};

struct DroppedRecords {
  int64_t count = 0;
};

/// An NVTX call. A pushed range belongs to its thread, and a started one to the process.
struct RangeEvent {
  enum class Kind { push, pop, start, end };

  Kind kind;
  uint64_t key = 0;  ///< The domain of a push or a pop, or the range of a start or an end.
  std::string_view name;
};

struct ProcessStarted {
  int32_t id = 0;
  std::string_view name;
};

struct CudaStarted {
  std::string_view name;   ///< CUPTI's version.
  std::string_view error;  ///< Why the hooks are off, if they are.
};

/// The process reached its exit handlers, and every record has been delivered.
struct ProcessEnded {};

/// Released programs may visit every alternative, so this list is closed. New kinds go into Detail.
using Event = std::variant<ProcessStarted, CudaStarted, GpuSeen, LaunchCall, KernelRun, RefusedLaunch, OptIn,
                           MemoryEvent, DeviceFault, DroppedRecords, RangeEvent, ProcessEnded>;

/// A driver call returned an error that is not a fault. Any other event about the same call comes first.
struct FailedCall {
  std::string_view name;  ///< Without its version: "cuMemAlloc".
  std::string_view error;
  bool is_probe = false;  ///< The call only asked a question, or found its work already done.
};

/// The program closed the hooks' socket. This is a new connection, and some events were lost with the old
/// one.
struct Reconnected {};

/// PyTorch's caching allocator handed out a block of one of its segments, or took it back.
struct TensorEvent {
  uint64_t address = 0;
  int64_t bytes = 0;           ///< Negative for a block that comes back.
  int64_t reserved_bytes = 0;  ///< All the segments of this device.
  StackId stack = 0;
  int32_t device = 0;
};

/// What PyTorch's allocator had of one device when it raised an out-of-memory error.
struct CacheShortage {
  int64_t requested_bytes = 0;
  int64_t tensor_bytes = 0;
  int64_t reserved_bytes = 0;
  int64_t free_bytes = 0;  ///< What the driver had left.
};

struct TensorFailure {
  CacheShortage shortage;
  StackId stack = 0;
};

/// What a host thread may be doing while the GPU has no kernel to run.
enum class HostWork { loading, allocating, synchronising, launching, other };

/// A driver call that has just returned, and that took long enough to leave the GPU idle.
struct SlowCall {
  HostWork work = HostWork::other;
  uint64_t duration_ns = 0;
};

/// The program gave the driver new code: a module or a library.
struct ModuleLoaded {};

/// Something that the hooks cannot follow in this process, such as an unknown version of Python.
struct BlindSpot {
  std::string_view name;  ///< A sentence that says what is missing.
};

/// The events that later versions added. The list may grow, so a visitor needs a default case.
using Detail = std::variant<FailedCall, RefusedTensorMap, HeldReading, Reconnected, StackFrame, TensorEvent,
                            TensorFailure, SlowCall, ModuleLoaded, BlindSpot>;

/// Where and when an event was seen.
struct Stamp {
  int32_t thread = 0;
  uint64_t time_ns = 0;  ///< On the clock of a KernelRun: since 1970.
};

}  // namespace headroom
