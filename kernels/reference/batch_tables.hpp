#pragma once

#include <vector>

#include "kernels/kv/kv_cache.hpp"
#include "kernels/plan/problem.hpp"
#include "kernels/runtime/buffer.hpp"

namespace headroom {

/// A seeded batch's lengths, shuffled page table and beam table, which all of a model's layers would share.
class BatchTables {
 public:
  BatchTables(Problem problem, Phase phase);

  [[nodiscard]] const Problem& problem() const { return problem_; }
  [[nodiscard]] Phase phase() const { return phase_; }
  /// Whether V sits in one tensor with K, and whether Q does too. Only rows of one size can.
  [[nodiscard]] bool packs_values() const;
  [[nodiscard]] bool packs_queries() const;
  /// Queries before a request's, in the whole batch. `request` may be the batch size.
  [[nodiscard]] int64_t first_query(int64_t request) const;
  [[nodiscard]] int64_t request_of(int64_t query) const;

  /// Strides and tables, without the tensors' own addresses. The second points at the host's copies.
  [[nodiscard]] AttentionTensors on_device() const;
  [[nodiscard]] KvCache on_host() const;

  /// `on_device`'s cache, with the pages of a KVarN cache in place of those of a plain one.
  [[nodiscard]] KvCache kvarn_on_device() const;

  [[nodiscard]] std::vector<const Buffer*> device_tables() const {
    return {&lengths_.device,    &prompt_lengths_.device, &first_query_.device, &first_token_.device,
            &page_table_.device, &group_table_.device,    &beam_sources_.device};
  }

  /// Sets the lengths on the device to `tokens` short of the problem's.
  void shorten(int64_t tokens, cudaStream_t stream) const;

 private:
  struct Table {
    std::vector<int> host;
    Buffer device;
  };

  void draw_pages();
  void draw_group_pages();
  void draw_beam_sources();
  template <typename Address>
  [[nodiscard]] KvCache cache(Address address) const;

  Problem problem_;
  Phase phase_;
  Table lengths_, prompt_lengths_, first_query_, first_token_, page_table_, group_table_, beam_sources_;
};

}  // namespace headroom
