#include "analysis/search/cache_model.hpp"

#include "kernels/plan/arithmetic.hpp"

namespace headroom {
namespace {

constexpr int64_t kBlockGranuleBytes = 512;
constexpr int64_t kMostSmallBytes = kMiB;
constexpr int64_t kMostUnsplitBytes = kMiB;  ///< A large block keeps a rest that is not worth splitting off.

}  // namespace

double CacheModel::most_padding_bytes(double block_bytes) {
  return block_bytes > kMostSmallBytes ? kMostUnsplitBytes + kBlockGranuleBytes : kBlockGranuleBytes;
}

std::optional<int64_t> CacheModel::allocate(int64_t bytes) {
  bytes = round_up(bytes, kBlockGranuleBytes);
  const bool is_small = bytes <= kMostSmallBytes;
  FreeBlocks& candidates = free_blocks(is_small);
  const auto best_fit = [&] { return candidates.lower_bound({bytes, INT64_MIN}); };
  if (best_fit() == candidates.end() && !add_segment(bytes, is_small)) return std::nullopt;

  const int64_t address = candidates.extract(best_fit()).value().second;
  Block& block = blocks_.at(address);
  if (const int64_t spare_bytes = block.bytes - bytes; spare_bytes > (is_small ? 0 : kMostUnsplitBytes)) {
    add_free_block(address + bytes, {spare_bytes, block.segment_bytes, is_small});
    block.bytes = bytes;
  }
  block.is_free = false;
  return address;
}

void CacheModel::free(int64_t address) {
  Block joined = blocks_.extract(address).mapped();
  const auto absorb = [&](std::map<int64_t, Block>::iterator neighbour) {
    joined.bytes += neighbour->second.bytes;
    free_blocks(joined.is_small).erase({neighbour->second.bytes, neighbour->first});
    blocks_.erase(neighbour);
  };
  if (const auto next = blocks_.find(address + joined.bytes); next != blocks_.end() && next->second.is_free)
    absorb(next);
  if (const auto after = blocks_.lower_bound(address); after != blocks_.begin()) {
    const auto before = std::prev(after);
    if (before->second.is_free && before->first + before->second.bytes == address) {
      address = before->first;
      absorb(before);
    }
  }
  joined.is_free = true;
  add_free_block(address, joined);
}

void CacheModel::add_free_block(int64_t address, const Block& block) {
  blocks_[address] = block;
  free_blocks(block.is_small).emplace(block.bytes, address);
}

bool CacheModel::add_segment(int64_t request_bytes, bool is_small) {
  const bool is_medium = !is_small && request_bytes < 10 * kMiB;
  const int64_t bytes = is_medium ? 20 * kMiB : round_up<int64_t>(request_bytes, 2 * kMiB);
  if (bytes > capacity_bytes_ - reserved_bytes_) release_unused_segments();
  if (bytes > capacity_bytes_ - reserved_bytes_) return false;
  reserved_bytes_ += bytes;
  lowest_address_ -= bytes + 1;
  add_free_block(lowest_address_, {bytes, bytes, is_small});
  return true;
}

void CacheModel::release_unused_segments() {
  std::erase_if(blocks_, [this](const auto& entry) {
    const auto& [address, block] = entry;
    if (!block.is_free || block.bytes < block.segment_bytes) return false;
    free_blocks(block.is_small).erase({block.bytes, address});
    reserved_bytes_ -= block.bytes;
    return true;
  });
}

}  // namespace headroom
