#pragma once

// A problem and its tensors as Python dictionaries. headroom_gpu/descriptions.py gives their keys types.

#include <nanobind/nanobind.h>

#include "bench/cases/case.hpp"
#include "kernels/kv/kv_cache.hpp"

namespace headroom {

namespace nb = nanobind;

nb::dict describe(Op op, const Problem& problem);
nb::dict describe(const AttentionTensors& tensors);

/// The reverse, for calls from Python. A key that is absent keeps its default.
Problem problem_from(const nb::dict& description);
AttentionTensors tensors_from(const nb::dict& description);

Layout layout_named(const std::string& name);

}  // namespace headroom
