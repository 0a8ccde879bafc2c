#pragma once

#include "kernels/kv/kv_cache.hpp"
#include "kernels/plan/errors.hpp"
#include "kernels/plan/problem.hpp"

namespace headroom {

/// The kernels go by the pointer, so a caller that forgot it would silently get another kind of attention.
inline void require_sinks_as_planned(const Scores& planned, const AttentionTensors& tensors) {
  if (planned.sinks != (tensors.sinks != nullptr))
    throw InputError("a call must be given sinks if it was planned with them, and only then");
}

}  // namespace headroom
