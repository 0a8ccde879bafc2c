#pragma once

#include <nanobind/nanobind.h>

#include "bench/measure/card.hpp"

namespace headroom {

/// A Python function as a backend. `adapter` is a headroom_gpu.adapter.Adapter, which calls the function.
/// `card` must outlive it.
std::unique_ptr<Backend> make_python_backend(nanobind::object adapter, Card& card);

}  // namespace headroom
