#pragma once

// Follows PyTorch's caching allocator, and changes nothing in how it works.
//
// The allocator, in libc10_cuda.so, tells PyTorch's profiler of every block that it hands out or takes back,
// and of every failure, by calling two functions of libc10.so. The hooks redirect those two imports to
// functions that send an event and then call the originals. The functions' mangled names spell out their
// parameters, so a version that changes them is not followed, and is never called wrongly. No structure of
// PyTorch's is read.

#include <optional>

#include "profiles/inject/call_sites.hpp"
#include "profiles/inject/loaded_objects.hpp"

namespace headroom {

inline constexpr std::string_view kPyTorchAllocatorLibrary = "libc10_cuda.so";

/// How much of the calling thread's GPU is free, if the driver says.
using FreeBytesQuery = std::optional<int64_t> (*)();

/// Call it once in a process. `sites` must last for good. False if this PyTorch cannot be followed.
bool follow_pytorch_allocator(const LoadedObject& library, CallSites& sites, FreeBytesQuery free_bytes);

}  // namespace headroom
