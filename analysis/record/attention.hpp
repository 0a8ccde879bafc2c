#pragma once

// Which attention ran, from the kernels' names. attention_kernels.json has the patterns: they are in lower
// case, `*` is any text, and the first that matches counts.

#include <unordered_map>

#include "analysis/result/explanation.hpp"
#include "profiles/launch_record.hpp"

namespace headroom {

/// The fused paths whose kernels ran, in the order of their first launches.
std::vector<AttentionUse> fused_attention_in(const std::vector<LaunchRecord>& launches);

/// Unfused attention has no kernel of its own. It is a matrix product, a softmax and another product, with
/// nothing between them but scaling, masks, casts and dropout. The softmax of a sampler or of a router is
/// followed by other kernels, and so does not count.
class UnfusedAttention {
 public:
  /// Takes each launch in order, with the stack of the thread's latest tensor. At the last launch of a
  /// call, it returns the stack that came with the softmax.
  std::optional<StackId> follow(const LaunchCall& launch, int32_t thread, StackId latest_tensor);
  /// That stack again, if a kernel is the softmax of a call that was captured into a graph.
  [[nodiscard]] std::optional<StackId> replayed_by(const KernelRun& run) const;

  enum class Role { softmax, between, product, other };

 private:
  struct Kernel {
    Role role;
    std::optional<StackId> captured;
  };
  struct Progress {
    bool has_product = false;
    Kernel* softmax = nullptr;
    StackId stack = 0;
  };
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  std::unordered_map<std::string, Kernel, Hash, std::equal_to<>> kernels_;  ///< By symbol.
  std::unordered_map<int32_t, Progress> threads_;
};

}  // namespace headroom
