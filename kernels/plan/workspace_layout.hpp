#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/plan/arithmetic.hpp"

namespace headroom {

/// What a region must hold before the first launch.
enum class Contents {
  scratch,   ///< Anything: the kernels write before they read.
  prepared,  ///< Zeros, a table or an earlier step's results, which `prepare` puts there once.
};

struct Region {
  std::string name;
  int64_t offset = 0;
  int64_t bytes = 0;
  Contents contents = Contents::scratch;
};

/// Named regions in one allocation. The size and the offsets come from the same `add`,
/// so they cannot disagree.
class WorkspaceLayout {
 public:
  static constexpr int64_t kAlignment = 256;

  void add(std::string name, int64_t bytes, Contents contents = Contents::scratch);

  [[nodiscard]] const std::vector<Region>& regions() const { return regions_; }
  [[nodiscard]] int64_t total_bytes() const { return total_bytes_; }
  [[nodiscard]] const Region* find(std::string_view name) const;

  /// Makes room for a call that takes turns with the others here. Scratch regions of one name are one region.
  /// Prepared ones stay the call's own, with `prefix` before their names.
  void share_with(const WorkspaceLayout& call, const std::string& prefix);
  /// That call's own layout, at this one's offsets.
  [[nodiscard]] WorkspaceLayout seen_by(WorkspaceLayout call, const std::string& prefix) const;

  /// The same regions with at least `gap_bytes` free before and after each.
  [[nodiscard]] WorkspaceLayout with_gaps(int64_t gap_bytes) const;

  /// Why this layout cannot serve a plan that demands `demand`, if it cannot.
  [[nodiscard]] std::optional<std::string> shortfall(const WorkspaceLayout& demand) const;

 private:
  std::vector<Region> regions_;
  int64_t total_bytes_ = 0;
};

}  // namespace headroom
