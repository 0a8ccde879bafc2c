#include "profiles/inject/origins.hpp"

#include <cstdlib>

#include "profiles/stream/sender.hpp"

namespace headroom {
namespace {

std::string_view variable(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

template <typename Held>
Held with_stack(Held event, StackId stack) {
  event.stack = stack;
  return event;
}

}  // namespace

Origins::Origins(FreeBytesQuery free_bytes)
    : free_bytes_(free_bytes),
      pytorch_caches_(variable("PYTORCH_NO_CUDA_MEMORY_CACHING", "0") == "0"),
      jax_caches_(variable("XLA_PYTHON_CLIENT_ALLOCATOR", "") != "platform") {
  look_for_pytorch();
}

void Origins::send(const Event& event) {
  if (const auto* memory = std::get_if<MemoryEvent>(&event)) {
    using enum MemoryEvent::Kind;
    if (memory->kind == allocate || memory->kind == create || memory->kind == fail)
      return send_allocation(*memory);
  } else if (const auto* refusal = std::get_if<RefusedLaunch>(&event)) {
    return send_event(with_stack(*refusal, sites_.here()));
  } else if (const auto* fault = std::get_if<DeviceFault>(&event);
             fault != nullptr && !faulted_.exchange(true)) {
    return send_event(with_stack(*fault, sites_.here()));
  }
  send_event(event);
}

void Origins::send(const Detail& detail) {
  const auto* refusal = std::get_if<RefusedTensorMap>(&detail);
  refusal != nullptr ? send_event(with_stack(*refusal, sites_.here())) : send_event(detail);
}

void Origins::send_allocation(MemoryEvent event) {
  look_for_pytorch();
  const NativeFrames frames;
  if (!event.pooled) event.cache = cache_behind(frames);
  send_event(with_stack(event, sites_.here(frames)));
}

void Origins::look_for_pytorch() {
  if (found_pytorch_) return;
  if (const uint64_t loads = load_count(); searched_loads_.exchange(loads) == loads) return;
  const std::optional<LoadedObject> library = object_named(kPyTorchAllocatorLibrary);
  if (!library || found_pytorch_.exchange(true) || !pytorch_caches_) return;
  follows_pytorch_ = follow_pytorch_allocator(*library, sites_, free_bytes_);
  if (follows_pytorch_) return;
  send_event(
      BlindSpot{"tensors were not followed: the hooks do not know the allocator of this version of PyTorch, "
                "so memory is that of its segments (--no-cache turns the cache off)"});
}

FrameworkCache Origins::cache_behind(const NativeFrames& frames) const {
  if (!follows_pytorch_ && !sites_.has_python()) return FrameworkCache::none;
  for (const void* address : frames.addresses()) {
    const std::string_view name = object_at(address).value_or(LoadedObject{}).file_name();
    if (follows_pytorch_ && name == kPyTorchAllocatorLibrary) return FrameworkCache::pytorch;
    if (jax_caches_ && name == "xla_cuda_plugin.so") return FrameworkCache::jax;
  }
  return FrameworkCache::none;
}

}  // namespace headroom
