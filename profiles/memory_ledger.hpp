#pragma once

#include <map>
#include <set>
#include <unordered_map>
#include <vector>

#include "kernels/plan/arithmetic.hpp"

namespace headroom {

/// One call that changed which device memory is alive.
struct MemoryEvent {
  enum class Kind {
    allocate,  ///< `bytes` at `address`: plain, pitched, managed, from a pool, or a CUDA array.
    free,
    fail,         ///< An allocation of `bytes` was refused.
    create,       ///< `bytes` of physical memory behind `handle`.
    retain,       ///< One more reference to `handle`.
    release,      ///< One fewer.
    map,          ///< `handle` appears at `address`.
    unmap,        ///< Every mapping that starts within `bytes` of `address` goes.
    end_context,  ///< Every allocation of `context` goes, as in a device reset.
  };

  Kind kind;
  uint64_t address = 0;
  int64_t bytes = 0;
  uint64_t handle = 0;
  uint64_t context = 0;  ///< The context that an allocation ends with. 0 for one that outlives them all.
  bool pooled = false;   ///< Freeing the allocation returns it to a pool, which may keep the memory.
};

/// Which device memory is alive, and the most there has been. Memory from before the ledger began is unknown
/// to it, and freeing that changes nothing.
class MemoryLedger {
 public:
  static constexpr std::size_t kLargestKept = 8;

  void apply(const MemoryEvent& event);

  [[nodiscard]] int64_t live_bytes() const { return live_bytes_; }
  /// The part of the live bytes that came from pools.
  [[nodiscard]] int64_t pooled_bytes() const { return pooled_bytes_; }
  [[nodiscard]] int64_t peak_bytes() const { return peak_bytes_; }
  /// The sizes of the largest allocations alive at the peak, largest first.
  [[nodiscard]] const std::vector<int64_t>& largest_at_peak() const { return largest_at_peak_; }
  /// How many allocations of each size were refused.
  [[nodiscard]] const std::map<int64_t, int64_t>& failures() const { return failures_; }

 private:
  /// Physical memory lives until it is both released and unmapped, in either order.
  struct Physical {
    int64_t bytes = 0;
    int64_t references = 0;
  };

  void grow(int64_t bytes);
  void shrink(int64_t bytes);
  void forget(uint64_t address);
  void forget_context(uint64_t context);
  void drop_reference(uint64_t handle);

  std::unordered_map<uint64_t, MemoryEvent> allocations_;
  std::unordered_map<uint64_t, Physical> handles_;
  std::map<uint64_t, uint64_t> mappings_;
  std::multiset<int64_t, std::greater<>> live_sizes_;
  std::map<int64_t, int64_t> failures_;
  std::vector<int64_t> largest_at_peak_;
  int64_t live_bytes_ = 0;
  int64_t pooled_bytes_ = 0;
  int64_t peak_bytes_ = 0;
};

}  // namespace headroom
