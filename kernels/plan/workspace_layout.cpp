#include "kernels/plan/workspace_layout.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

std::string shared_name(const Region& region, const std::string& prefix) {
  return region.contents == Contents::scratch ? region.name : prefix + region.name;
}

}  // namespace

void WorkspaceLayout::add(std::string name, int64_t bytes, Contents contents) {
  const int64_t offset = round_up(total_bytes_, kAlignment);
  total_bytes_ = checked_sum({offset, bytes});
  regions_.push_back({std::move(name), offset, bytes, contents});
}

const Region* WorkspaceLayout::find(std::string_view name) const {
  const auto found = std::ranges::find(regions_, name, &Region::name);
  return found == regions_.end() ? nullptr : &*found;
}

void WorkspaceLayout::share_with(const WorkspaceLayout& call, const std::string& prefix) {
  WorkspaceLayout grown;
  for (const Region& region : regions_) {
    const Region* wanted = region.contents == Contents::scratch ? call.find(region.name) : nullptr;
    grown.add(region.name, std::max(region.bytes, wanted != nullptr ? wanted->bytes : 0), region.contents);
  }
  for (const Region& region : call.regions_) {
    std::string name = shared_name(region, prefix);
    if (find(name) == nullptr) grown.add(std::move(name), region.bytes, region.contents);
  }
  *this = std::move(grown);
}

WorkspaceLayout WorkspaceLayout::seen_by(WorkspaceLayout call, const std::string& prefix) const {
  for (Region& region : call.regions_) region.offset = find(shared_name(region, prefix))->offset;
  call.total_bytes_ = total_bytes_;
  return call;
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
