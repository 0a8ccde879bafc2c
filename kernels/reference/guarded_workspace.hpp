#pragma once

#include <optional>
#include <string>

#include "kernels/runtime/buffer.hpp"
#include "kernels/runtime/workspace.hpp"

namespace headroom {

/// A workspace in one allocation, with its regions filled with NaN and guard bytes on both sides of each.
class GuardedWorkspace {
 public:
  GuardedWorkspace(const WorkspaceLayout& layout, cudaStream_t stream);

  [[nodiscard]] const Workspace& view() const { return view_; }
  /// How much more this takes than the layout alone would.
  [[nodiscard]] int64_t guard_bytes() const { return guard_bytes_; }

  /// Which region was overrun, if one was.
  [[nodiscard]] std::optional<std::string> overrun(cudaStream_t stream) const;
  /// Fills the scratch regions with NaN again.
  void poison_scratch(cudaStream_t stream) const;
  [[nodiscard]] int64_t written_bytes(const Region& region, cudaStream_t stream) const;

 private:
  Buffer memory_;
  Workspace view_;
  int64_t guard_bytes_ = 0;
};

}  // namespace headroom
