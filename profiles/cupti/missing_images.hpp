#pragma once

// The runtime refuses a kernel that has no code for this GPU before it reaches the driver's launch. All that
// the driver shows is a failed look-up, and libraries make those on purpose to see which of their kernels
// exist. So once a look-up has failed, the runtime's launch calls are hooked too. Until then they are not,
// which keeps a launch cheap.

#include <vector>

#include "profiles/cupti/driver_calls.hpp"

namespace headroom {

/// Tell it of each failed driver call. `was_read` means that any refusal in it has been reported.
void note_failure_for_images(CUpti_CallbackId id, const CUpti_CallbackData& call, CUresult result,
                             bool was_read, CallState& state);

/// The runtime's calls that take a kernel. Those that make a graph's node must be hooked from the start,
/// since the look-up happens inside them.
enum class RuntimeCalls { launches, graph_nodes };
std::vector<CUpti_CallbackId> runtime_calls(RuntimeCalls kind);

/// Reads one of those, and reports a refusal if its kernel has no image.
void read_runtime_launch(CUpti_CallbackId id, const CUpti_CallbackData& call, CallState& state);

}  // namespace headroom
