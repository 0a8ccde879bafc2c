#pragma once

#include <cstddef>

#include "kernels/plan/workspace_layout.hpp"
#include "kernels/runtime/cuda_error.hpp"

namespace headroom {

/// Device memory that the caller owns, seen as named regions.
struct Workspace {
  std::byte* base = nullptr;
  WorkspaceLayout layout;

  /// Null if there is no such region.
  template <typename T = void>
  [[nodiscard]] T* region(std::string_view name) const {
    const Region* found = layout.find(name);
    return found != nullptr ? reinterpret_cast<T*>(base + found->offset) : nullptr;
  }

  /// Does nothing if there is no such region.
  void zero(std::string_view name, cudaStream_t stream) const {
    if (const Region* found = layout.find(name))
      check(cudaMemsetAsync(base + found->offset, 0, found->bytes, stream), "zeroing a workspace region");
  }

  /// Puts a table at the start of a region. It has been read when this returns.
  template <typename T>
  void upload(std::string_view name, const std::vector<T>& table, cudaStream_t stream) const {
    check(
        cudaMemcpyAsync(region(name), table.data(), table.size() * sizeof(T), cudaMemcpyHostToDevice, stream),
        "uploading a table");
  }

  /// Throws WorkspaceError unless every region of `demand` is here and long enough.
  void require(const WorkspaceLayout& demand) const {
    if (const auto reason = layout.shortfall(demand)) throw WorkspaceError(*reason);
  }
};

}  // namespace headroom
