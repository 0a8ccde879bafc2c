#pragma once

#include <utility>

#include "kernels/device/element.cuh"

namespace headroom {

template <int kValue>
using Constant = std::integral_constant<int, kValue>;

/// Calls `visit.template operator()<T, kRow>(dtype)` for each data type and each row number of a kernel
/// table.
template <std::size_t kRows, typename Visit>
void for_each_instance(Visit visit) {
  [&]<std::size_t... kRow>(std::index_sequence<kRow...>) {
    (visit.template operator()<bf16, kRow>(DType::bf16), ...);
    (visit.template operator()<fp16, kRow>(DType::fp16), ...);
  }
  (std::make_index_sequence<kRows>());
}

}  // namespace headroom
