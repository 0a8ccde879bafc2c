#include "profiles/inject/call_sites.hpp"

#include <execinfo.h>
#include <unistd.h>

#include "profiles/inject/loaded_objects.hpp"
#include "profiles/stream/sender.hpp"

namespace headroom {
namespace {

uint64_t digest_of(std::span<void* const> addresses) {
  const std::string_view bytes(reinterpret_cast<const char*>(addresses.data()), addresses.size_bytes());
  return std::hash<std::string_view>()(bytes);
}

/// The frames between the program's call and the hook, which are the same in every stack. AddressSanitizer
/// adds one, since it wraps `backtrace`.
bool is_recording_machinery(const LoadedObject& object) {
  const std::string_view name = object.file_name();
  return name.starts_with("libheadroom-inject.") || name.starts_with("libcupti.") ||
         name.starts_with("libcuda.") || name.starts_with("libasan.");
}

}  // namespace

NativeFrames::NativeFrames() : count_(backtrace(addresses_.data(), static_cast<int>(addresses_.size()))) {}

CallSites::CallSites() : seed_(static_cast<uint64_t>(getpid()) << 1) {
  if (const std::string& version = python_.unknown_version(); !version.empty()) {
    send_event(BlindSpot{"stacks have native frames only: the hooks cannot read the frames of Python " +
                         version + ", and know the standard builds of 3.10 to 3.14"});
  }
}

StackId CallSites::here(const NativeFrames& native) {
  const StackId stack = python_stack();
  return stack != 0 ? stack : native_stack(native);
}

StackId CallSites::python_stack() {
  const std::optional<uint64_t> digest = python_.digest();
  if (!digest) return 0;
  const StackId stack = id_of(*digest);
  if (was_sent(stack)) return stack;
  uint32_t depth = 0;
  for (const PythonFrame& frame : python_.read())
    send_event(StackFrame{stack, depth++, python_.function_of(frame), python_.file_of(frame),
                          python_.line_of(frame)});
  note_sent(stack);
  return stack;
}

StackId CallSites::native_stack(const NativeFrames& native) {
  const StackId stack = id_of(digest_of(native.addresses()));
  if (was_sent(stack)) return stack;
  uint32_t depth = 0;
  for (const void* return_address : native.addresses()) {
    const char* call = static_cast<const char*>(return_address) - 1;
    const std::optional<LoadedObject> object = object_at(call);
    if (!object || is_recording_machinery(*object)) continue;
    send_event(StackFrame{.stack = stack,
                          .depth = depth++,
                          .file = object->path,
                          .offset = reinterpret_cast<uintptr_t>(call) - object->base});
  }
  note_sent(stack);
  return stack;
}

bool CallSites::was_sent(StackId stack) {
  std::atomic<StackId>& recent = recent_.at(stack / 2 % recent_.size());
  if (recent.load(std::memory_order_acquire) == stack) return true;
  const std::lock_guard lock(mutex_);
  if (!sent_.contains(stack)) return false;
  recent.store(stack, std::memory_order_release);
  return true;
}

void CallSites::note_sent(StackId stack) {
  const std::lock_guard lock(mutex_);
  if (sent_.size() >= StackTable::kMaxStacks) sent_.clear();
  sent_.insert(stack);
}

}  // namespace headroom
