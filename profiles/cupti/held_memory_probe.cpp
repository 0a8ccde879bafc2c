#include "profiles/cupti/held_memory_probe.hpp"

#include <utility>

#include "profiles/cupti/driver_queries.hpp"

namespace headroom {
namespace {

using namespace std::chrono_literals;

constexpr auto kSlowCall = 20us;
constexpr std::size_t kDefaultStackBytes = 1024;

bool has(std::string_view name, std::string_view part) { return name.find(part) != std::string_view::npos; }

/// These are slow because they wait for the GPU, and a reading after one would add to the program's step
/// time.
bool waits(std::string_view function) {
  return has(function, "Synchronize") || has(function, "Memcpy") || has(function, "Query");
}

MemoryCause cause_of(std::string_view function) {
  if (has(function, "Graph") || has(function, "Capture")) return MemoryCause::graphs;
  if (has(function, "Pool") || has(function, "AllocAsync") || has(function, "FreeAsync"))
    return MemoryCause::pools;
  for (const std::string_view loads :
       {"cuModule", "cuLibrary", "cuKernel", "cuFunc", "cuLaunch", "cuOccupancy"}) {
    if (function.starts_with(loads)) return MemoryCause::modules;
  }
  return MemoryCause::other;
}

}  // namespace

void HeldMemoryProbe::watch(CUdevice device) {
  const std::lock_guard lock(mutex_);
  if (!cards_.contains(device)) cards_.try_emplace(device, query_bus_id(device));
}

void HeldMemoryProbe::after_call(std::string_view function, std::chrono::nanoseconds duration, bool capturing,
                                 CudaObserver& observer) {
  if (duration < kSlowCall) return;
  if (has(function, "Ctx") && context_change_ != Change::none) {
    const bool ended = context_change_.exchange(Change::none) == Change::ended;
    return read({.cause = MemoryCause::context, .context_ended = ended}, capturing, observer);
  }
  if (waits(function) || (has(function, "Launch") && duration < kSlowLaunch)) return;
  // While another thread creates a context, the total grows for a reason that is not this call's.
  if (context_change_ == Change::none) read({.cause = cause_of(function)}, capturing, observer);
}

void HeldMemoryProbe::start(CudaObserver& observer) {
  stack_bytes_ = query_stack_bytes();
  last_bytes_.reset();
  read({.cause = MemoryCause::context}, false, observer);
}

void HeldMemoryProbe::read(HeldReading sample, bool capturing, CudaObserver& observer) {
  if (const auto device = query_device()) watch(*device);
  const std::lock_guard lock(mutex_);
  bool is_known =
      sample.context_ended && last_bytes_;  // With no context left, NVML does not list the process.
  for (const auto& [device, card] : cards_) {
    const std::optional<int64_t> bytes = card.process_bytes();
    is_known |= bytes.has_value();
    sample.bytes += bytes.value_or(0);
  }
  if (sample.context_ended) stack_bytes_.reset();
  if (!is_known || sample.bytes == std::exchange(last_bytes_, sample.bytes)) return;

  // Any launch may grow the stacks, and the driver then raises this limit to match.
  const auto stack_bytes =
      capturing || sample.cause == MemoryCause::context ? std::nullopt : query_stack_bytes();
  if (stack_bytes && stack_bytes != std::exchange(stack_bytes_, stack_bytes).value_or(kDefaultStackBytes))
    sample.cause = MemoryCause::thread_stacks;
  observer.on_detail(sample);
}

}  // namespace headroom
