#pragma once

// A model of PyTorch's caching allocator with its default settings, for one stream.

#include <cstdint>
#include <map>
#include <optional>
#include <set>

namespace headroom {

/// A request takes the smallest free block that holds it, or else a new segment. When the GPU has no room for
/// that, the segments that hold no tensor are given back first.
class CacheModel {
 public:
  explicit CacheModel(int64_t capacity_bytes) : capacity_bytes_(capacity_bytes) {}

  /// The block's address, or nothing if memory has run out.
  std::optional<int64_t> allocate(int64_t bytes);
  void free(int64_t address);

  /// How much larger than its request a block of this size can be.
  static double most_padding_bytes(double block_bytes);

  [[nodiscard]] int64_t reserved_bytes() const { return reserved_bytes_; }

 private:
  struct Block {
    int64_t bytes = 0;
    int64_t segment_bytes = 0;
    bool is_small = false;  ///< Small and large requests never share a segment.
    bool is_free = true;
  };
  /// Sizes and addresses.
  using FreeBlocks = std::set<std::pair<int64_t, int64_t>>;

  FreeBlocks& free_blocks(bool is_small) { return is_small ? small_blocks_ : large_blocks_; }
  void add_free_block(int64_t address, const Block& block);
  bool add_segment(int64_t request_bytes, bool is_small);
  void release_unused_segments();

  int64_t capacity_bytes_;
  int64_t reserved_bytes_ = 0;
  int64_t lowest_address_ = 0;
  std::map<int64_t, Block> blocks_;  ///< By address. No two segments touch.
  FreeBlocks small_blocks_;
  FreeBlocks large_blocks_;
};

}  // namespace headroom
