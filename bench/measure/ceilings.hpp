#pragma once

#include "analysis/result/result.hpp"
#include "bench/measure/timer.hpp"
#include "kernels/runtime/cublas.hpp"

namespace headroom {

/// What this card reaches today, on random data: reading a large buffer, and a large bf16 product in cuBLAS.
Ceilings measure_ceilings(const Timer& timer, const Cublas& cublas, cudaStream_t stream);

/// The operations a second of the same product in FP8, on a card that has it.
double measure_fp8_flops(const Timer& timer, const Cublas& cublas, cudaStream_t stream);

/// Which ceiling bounds work of these bytes and operations, and what share of it `seconds` reaches.
CeilingShare share_of(const Ceilings& ceilings, double bytes, double flops, double seconds);

/// Device memory that is free now.
int64_t free_bytes();

}  // namespace headroom
