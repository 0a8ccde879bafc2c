#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "bench/measure/timer.hpp"
#include "kernels/kv/kv_cache.hpp"
#include "kernels/plan/features.hpp"
#include "kernels/reference/fp8_inputs.hpp"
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
  /// What its row is to say about how it was tuned, once it has been prepared.
  [[nodiscard]] virtual std::map<std::string, double> counters() const { return {}; }

  /// How a call that skips tiles walks them. One that has no walker is held to exact attention.
  [[nodiscard]] virtual SkipWalker skip_walker(const BatchTables& /*tables*/) const { return {}; }

  /// With FP8 inputs: how they are to be scaled, and how the output is rounded.
  [[nodiscard]] virtual Fp8Convention fp8_convention() const { return {}; }

  /// For a call that compiles or tunes itself on first use: does that now, and returns how many seconds it
  /// took.
  virtual std::optional<double> warm_up(const AttentionTensors& /*tensors*/, cudaStream_t /*stream*/) {
    return std::nullopt;
  }

  // A call may work on copies of Q and the output, in a layout of its own. Copying is never timed.

  /// Once the tensors have been seeded, and the output poisoned.
  virtual void load(const AttentionTensors& /*tensors*/, cudaStream_t /*stream*/) const {}
  /// Before they are checked.
  virtual void unload(const AttentionTensors& /*tensors*/, cudaStream_t /*stream*/) const {}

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
  [[nodiscard]] virtual Layout layout_for(Op /*op*/, Layout asked) const { return asked; }
  /// For `tpot`, one layer's decode, whose lengths grow on the device. The backend must outlive the call.
  virtual Planned<std::unique_ptr<Call>> plan(Op op, const Problem& problem) = 0;

  /// What `enqueue` puts on the stream, which includes the backend's calls, in the form in which it is timed.
  virtual Repeatable capture(cudaStream_t stream, const std::function<void()>& enqueue) {
    return Repeatable::of_graph(stream, enqueue);
  }
  /// What a reader of the current case's row should know about how the backend ran.
  [[nodiscard]] virtual std::vector<std::string> notes() const { return {}; }

  // A backend with a caching allocator takes more from the driver than its calls need.

  /// Empties that cache, just before the run that is profiled.
  virtual void start_counting() {}
  /// What that run needed, given the most that the driver had allocated for it.
  [[nodiscard]] virtual int64_t needed_bytes(int64_t allocated_bytes) const { return allocated_bytes; }
};

}  // namespace headroom
