#pragma once

// The things about a run that may grow with an axis and that have a limit.

#include "analysis/search/growth.hpp"
#include "analysis/search/search.hpp"

namespace headroom {

/// When kernels raise their limit of shared memory. Small runs cannot show that one does so only when needed.
enum class OptsIn { as_seen, when_needed };

struct Quantity {
  std::optional<Limit> limit_kind;  ///< Empty for the GPU's memory.
  std::string kernel;
  std::string what;  ///< "the shared memory", which is the kernel's if there is one.
  int64_t limit = 0;
  std::string limit_name;
  std::map<int64_t, int64_t> largest;  ///< At each value of the axis.

  [[nodiscard]] std::vector<Point> points() const;
};

/// Each kernel's shared memory, grid and cluster, over the trials that passed. A kernel that the last of them
/// does not run is for small sizes only, and is left out.
std::vector<Quantity> launch_quantities(const Trials& passed, const GpuLimits& gpu, OptsIn opts_in);

/// The tensor peak if every trial has one, and otherwise the memory peak. Its limit is what is left of the
/// card beside everything else that the last trial held.
Quantity memory_quantity(const Trials& passed, const GpuLimits& gpu);

/// The tensors in use as each call site of the last trial makes one. They have the limit of `memory`.
std::vector<Quantity> site_quantities(const Trials& passed, const Quantity& memory);

}  // namespace headroom
