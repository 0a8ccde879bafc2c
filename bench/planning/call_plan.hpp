#pragma once

#include <variant>

#include "bench/cases/case.hpp"
#include "bench/planning/defects.hpp"
#include "kernels/plan/decode_plan.hpp"
#include "kernels/plan/fmha_plan.hpp"
#include "kernels/plan/mixed_plan.hpp"

namespace headroom {

/// One attention call of the built-in backend, as a caller with the given defects would make it.
struct CallPlan {
  std::variant<DecodePlan, FmhaPlan, MixedPlan> kernels;
  WorkspaceLayout provided;  ///< What the caller allocates. Without defects it is what the plan demands.

  [[nodiscard]] const Plan& plan() const {
    return *std::visit([](const auto& held) -> const Plan* { return &held; }, kernels);
  }
};

Planned<CallPlan> plan_call(Op op, const Problem& problem, const GpuLimits& gpu, const Defects& defects);

}  // namespace headroom
