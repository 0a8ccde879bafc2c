#pragma once

#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "profiles/launch_record.hpp"
#include "profiles/tensor_map.hpp"

namespace headroom {

/// A kernel that ran, launched directly or by a graph.
struct KernelRun {
  std::string_view symbol;
  LaunchShape shape;
  int registers = 0;
  uint64_t start_ns = 0;
  uint64_t end_ns = 0;
  uint32_t correlation = 0;  ///< Of the call that launched it.
  uint32_t stream = 0;
  bool in_graph = false;
  bool cooperative = false;
  uint16_t cluster_blocks = 0;  ///< 0 for a launch without clusters.
};

/// A launch that the driver refused.
struct RefusedLaunch {
  std::string_view symbol;
  LaunchShape shape;
  KernelFacts facts;
  std::string_view error;
  bool is_opt_in = false;  ///< What was refused is the opt-in, and `shape` is the least launch that needs it.
  bool was_awaited = true;  ///< It answers a LaunchCall whose kernel had to run.
  /// It was an update to an instantiated graph. Programs try those and rebuild the graph if they fail, so it
  /// counts as a refusal only if it breaks a limit.
  bool is_graph_update = false;
  StackId stack = 0;
};

/// A TMA descriptor that the driver would not encode. The kernel that needs it cannot be launched.
struct RefusedTensorMap {
  std::string_view name;  ///< Of the driver's function.
  std::string_view error;
  TensorMapRequest request;
  StackId stack = 0;
};

/// Launches, folded by kernel, shape and outcome, so that its size does not grow with their number.
class LaunchLog {
 public:
  void add(const KernelRun& run);
  void add(const RefusedLaunch& refusal);
  void add(const RefusedTensorMap& refusal);

  /// Diagnosed against `gpu`. Those that ran come in the order in which they first started, then the refused.
  [[nodiscard]] std::vector<LaunchRecord> records(const GpuLimits& gpu, const StackTable& stacks = {}) const;

 private:
  struct Totals {
    int64_t count = 0;
    uint64_t gpu_ns = 0;
    uint64_t first_start_ns = UINT64_MAX;
    KernelFacts facts;
    std::optional<TensorMapRequest> tensor_map;  ///< The first that was refused.
    StackId stack = 0;                           ///< Of the first that was refused.
    bool cooperative = false;
    uint16_t cluster_blocks = 0;
  };

  /// The shape, the symbol and the error.
  template <typename Text>
  using Key = std::tuple<LaunchShape, Text, Text>;

  /// No string is built for a launch seen before.
  struct ByViews {
    using is_transparent = void;
    bool operator()(const Key<std::string_view>& a, const Key<std::string_view>& b) const { return a < b; }
  };

  Totals& totals(std::string_view symbol, const LaunchShape& shape, std::string_view error);

  std::map<Key<std::string>, Totals, ByViews> totals_;
};

}  // namespace headroom
