#pragma once

// The driver calls that the hooks watch, and what each one's parameters mean.

#include <span>

#include <cupti.h>

#include "profiles/cupti/hooks.hpp"

namespace headroom {

/// Turns one finished call into events. It may call the driver, and holds no lock.
using CallReader = void (*)(const CUpti_CallbackData& call, CUresult result, CudaObserver& observer);

struct WatchedCall {
  CUpti_CallbackId id;
  CallReader read;
};

std::span<const WatchedCall> watched_calls();

}  // namespace headroom
