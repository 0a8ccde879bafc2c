#pragma once

#include "bench/measure/backends/backend.hpp"
#include "bench/planning/defects.hpp"
#include "kernels/runtime/cublas.hpp"

namespace headroom {

/// Headroom's own kernels. `cublas` must outlive the backend.
std::unique_ptr<Backend> make_built_in_backend(const GpuLimits& gpu, const Defects& defects,
                                               const Cublas& cublas);

}  // namespace headroom
