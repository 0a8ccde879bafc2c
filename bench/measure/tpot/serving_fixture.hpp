#pragma once

#include "bench/measure/tpot/decompressed_prefill.hpp"
#include "bench/measure/tpot/prompt_tables.hpp"
#include "bench/measure/tpot/tpot_fixture.hpp"

namespace headroom {

/// Scopes `block` and `model`: prefill in chunks and then generation, in one workspace, as a server has it.
class ServingFixture final : public TpotFixture {
 public:
  ServingFixture(Card& card, Backend& backend, const Case& c);

  void seed_inputs() override;
  void prepare_workspace() override;
  void run_once(Row& row) override;
  void verify(Row& row) override;
  void enqueue_calls() const override;
  int64_t capture() override;
  /// So that there is a 99th percentile.
  [[nodiscard]] int64_t fewest_samples() const override { return 100; }
  void add_rates(Row& row) const override;

  /// The first run, up to and with the first token.
  void start(Row& row);

  [[nodiscard]] const Network& network() const { return *network_; }
  [[nodiscard]] const Prompts& prompts() const { return *prompts_; }

 private:
  /// How a rig prefills.
  struct Prefill {
    std::deque<BoundCall> calls;
    Problem over_cache;  ///< A chunk's requests, over the cache as it is stored.
    std::optional<ChunkTables> tables;
    std::optional<DecompressedPrefill> decompressed;
  };

  [[nodiscard]] const Workspace& workspace() const { return workspaces().front().view(); }
  /// A chunk's view of a layer's cache, and the tensors of its first call, which differ if that decompresses.
  [[nodiscard]] AttentionTensors chunk_tensors(std::size_t chunk, std::size_t group,
                                               const SeededTensors& layer) const;
  [[nodiscard]] AttentionTensors call_tensors(std::size_t chunk, std::size_t group,
                                              const SeededTensors& layer) const;
  /// With `checked`, the row to which the verdicts on a sample of its attention calls go.
  void enqueue_prefill(Row* checked = nullptr);
  const void* prefill_layer(std::size_t chunk, std::size_t group, const SeededTensors& layer,
                            const Network::Pass& pass, Row* checked);
  void attend_chunk(const BoundCall& fmha, const AttentionTensors& tensors, int64_t tokens,
                    Row* checked) const;
  void enqueue_start() override;
  void enqueue_step() override;
  void enqueue_advance(const LayerRig& rig) override;
  void enqueue_layer(const LayerRig& rig, const SeededTensors& layer, std::size_t depth) override;

  std::deque<Prefill> prefills_;
  std::optional<Network> network_;
  std::optional<Prompts> prompts_;
  std::optional<double> first_token_seconds_;
  double attention_seconds_ = 0;
  bool prefill_was_checked_ = false;
};

}  // namespace headroom
