#pragma once

#include <map>
#include <set>
#include <unordered_map>
#include <vector>

#include "kernels/plan/arithmetic.hpp"
#include "profiles/call_stack.hpp"

namespace headroom {

/// A framework's allocator, which takes large segments from the driver and keeps them.
enum class FrameworkCache : uint8_t { none, pytorch, jax };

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
  FrameworkCache cache = FrameworkCache::none;  ///< Whose segment this is.
  StackId stack = 0;
};

/// The live allocations that one call stack made.
struct Holding {
  int64_t bytes = 0;
  int64_t count = 0;
};
using Holdings = std::unordered_map<StackId, Holding>;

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
  /// The stacks that made those, in the same order.
  [[nodiscard]] const std::vector<StackId>& stacks_at_peak() const { return stacks_at_peak_; }
  /// What is alive now.
  [[nodiscard]] const Holdings& holdings() const { return holdings_; }
  /// How many allocations of each size were refused.
  [[nodiscard]] const std::map<int64_t, int64_t>& failures() const { return failures_; }

 private:
  /// Physical memory lives until it is both released and unmapped, in either order.
  struct Physical {
    int64_t bytes = 0;
    int64_t references = 0;
    StackId stack = 0;
  };

  void grow(int64_t bytes, StackId stack);
  void shrink(int64_t bytes, StackId stack);
  void forget(uint64_t address);
  void forget_context(uint64_t context);
  void drop_reference(uint64_t handle);

  std::unordered_map<uint64_t, MemoryEvent> allocations_;
  std::unordered_map<uint64_t, Physical> handles_;
  std::map<uint64_t, uint64_t> mappings_;
  std::multiset<std::pair<int64_t, StackId>, std::greater<>> live_sizes_;
  Holdings holdings_;
  std::map<int64_t, int64_t> failures_;
  std::vector<int64_t> largest_at_peak_;
  std::vector<StackId> stacks_at_peak_;
  int64_t live_bytes_ = 0;
  int64_t pooled_bytes_ = 0;
  int64_t peak_bytes_ = 0;
};

}  // namespace headroom
