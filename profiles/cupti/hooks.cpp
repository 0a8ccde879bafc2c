#include "profiles/cupti/hooks.hpp"

#include <cstdlib>
#include <mutex>

#include <fmt/core.h>

#include "profiles/cupti/driver_calls.hpp"

namespace headroom {
namespace {

constexpr std::size_t kActivityBufferBytes = kMiB;

/// Passes events on one at a time, and drops them while nobody is attached.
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

  void on_refused(const RefusedLaunch& refusal) override { pass(&CudaObserver::on_refused, refusal); }
  void on_memory(const MemoryEvent& event) override { pass(&CudaObserver::on_memory, event); }
  void on_ran(const KernelRun& run) override { pass(&CudaObserver::on_ran, run); }
  void on_dropped(int64_t records) override { pass(&CudaObserver::on_dropped, records); }

  CUpti_SubscriberHandle subscriber = nullptr;

 private:
  template <typename Method, typename Event>
  void pass(Method method, const Event& event) {
    const std::lock_guard lock(mutex_);
    if (observer_ != nullptr) (observer_->*method)(event);
  }

  std::mutex mutex_;
  CudaObserver* observer_ = nullptr;
};

/// The one global: CUPTI's buffer callbacks take no user pointer. It is never destroyed, since callbacks can
/// come after static destructors have run.
Relay& relay() {
  static auto* const instance = new Relay;
  return *instance;
}

void CUPTIAPI on_driver_call(void* /*user*/, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                             const void* data) {
  const auto& call = *static_cast<const CUpti_CallbackData*>(data);
  if (domain != CUPTI_CB_DOMAIN_DRIVER_API || call.callbackSite != CUPTI_API_EXIT) return;
  for (const WatchedCall& watched : watched_calls()) {
    if (watched.id == id)
      return watched.read(call, *static_cast<const CUresult*>(call.functionReturnValue), relay());
  }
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
                .end_ns = std::max(kernel.start, kernel.end),  // A kernel that never ended has no end time.
                .correlation = kernel.correlationId};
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
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) relay().on_ran(to_run(*record));
  }
  delete[] buffer;
  std::size_t dropped = 0;
  if (cuptiActivityGetNumDroppedRecords(context, stream, &dropped) == CUPTI_SUCCESS && dropped > 0) {
    relay().on_dropped(static_cast<int64_t>(dropped));
  }
}

void require(CUptiResult result) {
  if (result == CUPTI_SUCCESS) return;
  const char* name = "an unknown error";
  cuptiGetResultString(result, &name);
  throw CuptiUnavailable(fmt::format("CUPTI answered {}", name));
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
    require(cuptiSubscribe(&relay().subscriber, on_driver_call, nullptr));
    for (const WatchedCall& watched : watched_calls()) {
      require(cuptiEnableCallback(1, relay().subscriber, CUPTI_CB_DOMAIN_DRIVER_API, watched.id));
    }
    require(cuptiActivityRegisterCallbacks(on_buffer_wanted, on_buffer_full));
    require(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
  } catch (...) {
    unhook();
    throw;
  }
}

CuptiHooks::~CuptiHooks() { unhook(); }

void CuptiHooks::flush() { cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED); }

std::string CuptiHooks::version() {
  uint32_t version = 0;
  cuptiGetVersion(&version);
  return std::to_string(version);
}

}  // namespace headroom
