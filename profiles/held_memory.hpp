#pragma once

// A process holds more device memory than it allocates: the driver takes some for thread stacks, instantiated
// graphs and loaded code, and a pool keeps what is freed into it. No call states those sizes, so the hooks
// measure the process's total, and this file accounts for the difference.

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "profiles/memory_ledger.hpp"

namespace headroom {

enum class MemoryCause { thread_stacks, graphs, pools, modules, other, context };

/// The process's total, measured just after a driver call that changed it.
struct HeldReading {
  int64_t bytes = 0;
  MemoryCause cause = MemoryCause::other;  ///< What kind of call that was.
  bool context_ended = false;
};

/// The most that a process held, beyond what its CUDA contexts took as they were created.
struct HeldPeak {
  int64_t bytes = 0;
  /// The part that no live allocation explained, indexed by MemoryCause.
  std::array<int64_t, 6> by_cause{};

  [[nodiscard]] int64_t operator[](MemoryCause cause) const {
    return by_cause.at(static_cast<std::size_t>(cause));
  }
  /// The cause of the largest part, in words: "thread stacks".
  [[nodiscard]] std::string_view likely_cause() const;
};

/// Charges each change in a process's total to the kind of call that it followed.
class HeldMemoryLedger {
 public:
  /// `allocations` must already hold the call's own effect.
  void apply(const HeldReading& sample, const MemoryLedger& allocations);

  /// Empty if the total was never measured.
  [[nodiscard]] const std::optional<HeldPeak>& peak() const { return peak_; }

 private:
  int64_t& balance(MemoryCause cause) { return balances_.at(static_cast<std::size_t>(cause)); }

  decltype(HeldPeak::by_cause) balances_{};  ///< That of the pools includes their live allocations.
  std::optional<HeldPeak> peak_;
};

}  // namespace headroom
