#include "profiles/cupti/hooks.hpp"

#include <algorithm>
#include <cerrno>
#include <mutex>
#include <shared_mutex>
#include <utility>

#include "profiles/cupti/driver_calls.hpp"
#include "profiles/cupti/missing_images.hpp"

namespace headroom {
namespace {

constexpr std::size_t kActivityBufferBytes = kMiB;

/// Passes events on, and drops them while nobody is attached.
class Relay final : public CudaObserver {
 public:
  /// False if there is an observer already.
  bool attach(CudaObserver& observer) {
    const std::lock_guard lock(mutex_);
    if (observer_ != nullptr) return false;
    observer_ = &observer;
    return true;
  }
  void detach() {
    const std::lock_guard lock(mutex_);
    observer_ = nullptr;
  }

  void on_event(const Event& event) override {
    const std::shared_lock lock(mutex_);  // A launch must not wait for a buffer of records to be delivered.
    if (observer_ != nullptr) observer_->on_event(event);
  }
  void on_detail(const Detail& detail) override {
    const std::shared_lock lock(mutex_);
    if (observer_ != nullptr) observer_->on_detail(detail);
  }

  CUpti_SubscriberHandle subscriber = nullptr;
  std::atomic<bool> runtime_is_hooked = false;
  CallState calls{*this};

 private:
  std::shared_mutex mutex_;
  CudaObserver* observer_ = nullptr;
};

/// The one global: CUPTI's buffer callbacks take no user pointer. It is never destroyed, since callbacks can
/// come after static destructors have run.
Relay& relay() {
  static auto* const instance = new Relay;
  return *instance;
}

/// Whether this thread is inside a hook, whose own questions to the driver are not the program's calls.
thread_local bool in_hook = false;

/// Runs a hook's work so that the program cannot tell: no exception escapes, and errno is kept.
void shielded(const auto& work) noexcept {
  const int program_errno = errno;
  const bool was_in_hook = std::exchange(in_hook, true);
  try {
    work();
  } catch (...) {
    try {
      relay().on_event(DroppedRecords{1});
    } catch (...) {  // NOLINT(bugprone-empty-catch): there is nobody left to tell.
    }
  }
  in_hook = was_in_hook;
  errno = program_errno;
}

void require(CUptiResult result) {
  if (result == CUPTI_SUCCESS) return;
  const char* name = "an unknown error";
  cuptiGetResultString(result, &name);
  throw CuptiUnavailable(std::string("CUPTI answered ") + name);
}

void hook_runtime(RuntimeCalls kind) {
  for (const CUpti_CallbackId id : runtime_calls(kind))
    cuptiEnableCallback(1, relay().subscriber, CUPTI_CB_DOMAIN_RUNTIME_API, id);
}

/// PyTorch and the runtime ask these questions many times for each launch. The answers tell a recording
/// nothing, and any fault that they could report comes again from the next call.
bool is_routine_query(std::string_view versioned_name) {
  constexpr auto kRoutine = std::to_array<std::string_view>(
      {"cuCtxGetCurrent", "cuCtxGetDevice", "cuDevicePrimaryCtxGetState", "cuDeviceGetAttribute",
       "cuStreamIsCapturing", "cuStreamGetCaptureInfo", "cuKernelGetName"});
  return std::ranges::count(kRoutine, versioned_name.substr(0, versioned_name.find('_'))) > 0;
}

/// Throws CuptiUnavailable, since a recording without these callbacks would miss failures and look complete.
void hook_driver() {
  const auto enable = [](CUpti_CallbackId id) {
    return cuptiEnableCallback(1, relay().subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
  };
  require(enable(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel));  // The loop passes over what CUPTI cannot name.
  // The CUPTI that is loaded may be newer than its headers here, and know more calls.
  for (CUpti_CallbackId id = 1; id < 2 * CUPTI_DRIVER_TRACE_CBID_SIZE; ++id) {
    const char* name = nullptr;
    cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &name);
    if (name == nullptr || is_routine_query(name)) continue;
    // CUPTI may name a call that it has no callback for.
    if (const CUptiResult result = enable(id); result != CUPTI_ERROR_INVALID_PARAMETER) require(result);
  }
}

void on_context(CUpti_CallbackId id, const CUpti_ResourceData& resource) {
  const bool ended = id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING;
  relay().calls.held_memory.note_context(ended);
  if (!ended) return;
  relay().on_event(MemoryEvent{.kind = MemoryEvent::Kind::end_context,
                               .context = reinterpret_cast<uint64_t>(resource.context)});
}

void CUPTIAPI on_callback(void* /*user*/, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                          const void* data) {
  if (in_hook) return;
  shielded([&] {
    CallState& calls = relay().calls;
    if (domain == CUPTI_CB_DOMAIN_RESOURCE)
      return on_context(id, *static_cast<const CUpti_ResourceData*>(data));
    const auto& call = *static_cast<const CUpti_CallbackData*>(data);
    if (domain == CUPTI_CB_DOMAIN_RUNTIME_API) return read_runtime_launch(id, call, calls);
    read_call(id, call, calls);
    if (calls.image_was_missing && !relay().runtime_is_hooked && !relay().runtime_is_hooked.exchange(true))
      hook_runtime(RuntimeCalls::launches);
  });
}

KernelRun to_run(const CUpti_Activity& record) {
  // Each CUPTI has a kernel record of its own, and all begin like this one.
  const auto& kernel = reinterpret_cast<const CUpti_ActivityKernel9&>(record);
  KernelRun run{.symbol = kernel.name != nullptr ? kernel.name : "unknown kernel",
                .shape = {.grid = {kernel.gridX, kernel.gridY, kernel.gridZ},
                          .block = {kernel.blockX, kernel.blockY, kernel.blockZ},
                          .static_shared_bytes = kernel.staticSharedMemory,
                          .dynamic_shared_bytes = kernel.dynamicSharedMemory},
                .registers = kernel.registersPerThread,
                .start_ns = kernel.start,
                // A kernel that did not finish may lack either time.
                .end_ns = kernel.start == 0 ? 0 : std::max(kernel.start, kernel.end),
                .correlation = kernel.correlationId,
                .stream = kernel.streamId,
                .in_graph = kernel.graphId != 0,
                .cooperative = kernel.launchType == CUPTI_ACTIVITY_LAUNCH_TYPE_COOPERATIVE_SINGLE_DEVICE,
                .cluster_blocks = static_cast<uint16_t>(kernel.clusterX * kernel.clusterY * kernel.clusterZ)};
  run.shape.opted_in = run.shape.shared_bytes() > kDefaultSharedBytes;
  return run;
}

void CUPTIAPI on_buffer_wanted(uint8_t** buffer, std::size_t* bytes, std::size_t* max_records) {
  *buffer = new (std::nothrow) uint8_t[kActivityBufferBytes];
  *bytes = *buffer != nullptr ? kActivityBufferBytes : 0;
  *max_records = 0;
}

void CUPTIAPI on_buffer_full(CUcontext context, uint32_t stream, uint8_t* buffer, std::size_t /*bytes*/,
                             std::size_t used_bytes) {
  CUpti_Activity* record = nullptr;
  while (used_bytes > 0 && cuptiActivityGetNextRecord(buffer, used_bytes, &record) == CUPTI_SUCCESS) {
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
      shielded([&] { relay().on_event(to_run(*record)); });
  }
  delete[] buffer;
  std::size_t dropped = 0;
  if (cuptiActivityGetNumDroppedRecords(context, stream, &dropped) == CUPTI_SUCCESS && dropped > 0) {
    shielded([&] { relay().on_event(DroppedRecords{static_cast<int64_t>(dropped)}); });
  }
}

void unhook() {
  if (relay().subscriber != nullptr) {
    cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    CuptiHooks::flush();
    cuptiUnsubscribe(relay().subscriber);
    relay().subscriber = nullptr;
  }
  relay().detach();
}

}  // namespace

CuptiHooks::CuptiHooks(CudaObserver& observer) {
  if (!relay().attach(observer)) throw CuptiUnavailable("this process already has CUPTI hooks");
  try {
    CallState& calls = relay().calls;
    calls.gpu_seen = false;
    relay().runtime_is_hooked = false;
    require(cuptiSubscribe(&relay().subscriber, on_callback, nullptr));
    hook_driver();
    for (const auto id : {CUPTI_CBID_RESOURCE_CONTEXT_CREATED, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING})
      require(cuptiEnableCallback(1, relay().subscriber, CUPTI_CB_DOMAIN_RESOURCE, id));
    hook_runtime(RuntimeCalls::graph_nodes);
    require(cuptiActivityRegisterCallbacks(on_buffer_wanted, on_buffer_full));
    require(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
  } catch (...) {
    unhook();
    throw;
  }
}

CuptiHooks::~CuptiHooks() { unhook(); }

void CuptiHooks::flush() { cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED); }

void CuptiHooks::flush_finished() {
  if (!relay().calls.graphs.any_capture()) cuptiActivityFlushAll(0);  // Nothing may disturb a capture.
}

void CuptiHooks::measure_held_memory() {
  shielded([] { relay().calls.held_memory.start(relay()); });
}

std::string CuptiHooks::version() {
  uint32_t version = 0;
  cuptiGetVersion(&version);
  return std::to_string(version);
}

}  // namespace headroom
