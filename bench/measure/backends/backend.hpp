#pragma once

#include <memory>
#include <optional>
#include <string>

#include "bench/cases/case.hpp"
#include "kernels/kv/kv_cache.hpp"
#include "kernels/plan/features.hpp"
#include "kernels/reference/skip_walk.hpp"
#include "kernels/runtime/workspace.hpp"

namespace headroom {

/// One attention call that a backend has agreed to run.
class Call {
 public:
  virtual ~Call() = default;

  /// What the harness is to allocate.
  [[nodiscard]] virtual const WorkspaceLayout& workspace() const = 0;
  /// Why the backend took a slower path than it was asked for, if it did.
  [[nodiscard]] virtual std::optional<std::string> fallback() const { return std::nullopt; }

  /// How a call that skips tiles walks them. One that has no walker is held to exact attention.
  [[nodiscard]] virtual SkipWalker skip_walker(const BatchTables& /*tables*/) const { return {}; }

  /// Once for each workspace, untimed and outside any graph.
  virtual void prepare(const AttentionTensors& /*tensors*/, const Workspace& /*workspace*/,
                       cudaStream_t /*stream*/) {}
  /// Enqueues the call. It is captured into a graph, so it must not synchronise.
  virtual void run(const AttentionTensors& tensors, const Workspace& workspace,
                   cudaStream_t stream) const = 0;
};

/// Anything that can run an operation. The fixtures know no more of it than this.
class Backend {
 public:
  virtual ~Backend() = default;
  /// It is never asked to plan a problem that needs any other.
  [[nodiscard]] virtual Features features() const = 0;
  /// The layout that its K and V are to be stored in. A peer is measured on the one that suits it best.
  [[nodiscard]] virtual Layout layout_for(Layout asked) const { return asked; }
  /// For `tpot`, one layer's decode, whose lengths grow on the device. The backend must outlive the call.
  virtual Planned<std::unique_ptr<Call>> plan(Op op, const Problem& problem) = 0;
};

}  // namespace headroom
