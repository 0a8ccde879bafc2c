#include "kernels/plan/workspace_layout.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "kernels/plan/text.hpp"

namespace headroom {

void WorkspaceLayout::add(std::string name, int64_t bytes, Contents contents) {
  const int64_t offset = round_up(total_bytes_, kAlignment);
  total_bytes_ = checked_sum({offset, bytes});
  regions_.push_back({std::move(name), offset, bytes, contents});
}

const Region* WorkspaceLayout::find(std::string_view name) const {
  const auto found =
      std::find_if(regions_.begin(), regions_.end(), [&](const Region& r) { return r.name == name; });
  return found == regions_.end() ? nullptr : &*found;
}

WorkspaceLayout WorkspaceLayout::with_gaps(int64_t gap_bytes) const {
  WorkspaceLayout spaced;
  spaced.total_bytes_ = gap_bytes;
  for (const Region& region : regions_) {
    spaced.add(region.name, region.bytes, region.contents);
    spaced.total_bytes_ += gap_bytes;
  }
  return spaced;
}

std::optional<std::string> WorkspaceLayout::shortfall(const WorkspaceLayout& demand) const {
  for (const Region& wanted : demand.regions_) {
    const Region* have = find(wanted.name);
    const int64_t bytes = have != nullptr ? have->bytes : 0;
    if (bytes < wanted.bytes) {
      return fmt::format("the launch needs {} B for '{}'; the workspace gives it {} B",
                         with_commas(wanted.bytes), wanted.name, with_commas(bytes));
    }
  }
  return std::nullopt;
}

}  // namespace headroom
