#pragma once

// The driver calls that can keep a GPU waiting: those that load code, allocate or synchronise.

#include <chrono>

#include <cupti.h>

#include "profiles/cupti/hooks.hpp"

namespace headroom {

/// Reports a call that has just returned, if it loaded a module or was a slow one of those kinds.
void report_host_work(CUpti_CallbackId id, const char* function, std::chrono::nanoseconds duration,
                      CudaObserver& observer);

}  // namespace headroom
