#pragma once

#include "bench/measure/fixture.hpp"
#include "kernels/reference/seeded_index.hpp"

namespace headroom {

/// Tokens one after another, through every attention layer's own growing cache.
///
/// A sample is one step: it lengthens the sequences and then, layer by layer, appends K and V and attends.
/// The caches start some steps short of the planned lengths and grow to them;
/// then they are wound back and grow again.
class TpotFixture : public Fixture {
 public:
  using Fixture::Fixture;

  void seed_inputs() override;
  void run_once(Row& /*row*/) override { step(); }
  void verify(Row& row) override;
  int64_t capture() override;
  double sample() override;
  void add_rates(Row& row) const override;

  /// As a replay once there is a graph, and until then launch by launch.
  void step();

 protected:
  void seed_caches();
  /// Sets the lengths to where generation starts.
  void shorten();
  /// Once a layer's newest K and V are in its 16-bit cache, and any inputs of its indexer are there too.
  void attend(const LayerRig& rig, const SeededTensors& layer) const;

  struct Index {
    const OwnPlan::Indexers* plans;
    SeededIndex seeded;
  };
  /// Null for a layer that has no indexer.
  [[nodiscard]] const Index* index_of(const SeededTensors& layer) const;
  void choose_keys(const IndexerPlan& plan, const IndexTensors& tensors,
                   const AttentionTensors& attention) const;
  /// Throws CaseEnded if the lists of the first `queries` queries are wrong.
  void verify_keys(const IndexerPlan& plan, const IndexTensors& tensors, const AttentionTensors& attention,
                   int64_t queries) const;

  /// Advances each group of layers, and then runs them.
  virtual void enqueue_step();
  /// Brings the tables that a group shares to this step.
  virtual void enqueue_advance(const LayerRig& rig);
  /// `depth` counts the layers of all the groups.
  virtual void enqueue_layer(const LayerRig& rig, const SeededTensors& layer, std::size_t depth);
  /// With the lengths shortened, makes everything ready for the first step.
  virtual void enqueue_start();

 private:
  std::map<const SeededTensors*, Index> indexes_;
  std::vector<Buffer> new_kv_;  ///< By depth. Empty for a layer that does not append.
  Repeatable step_{[this] { enqueue_step(); }, Launch::eager};
  int64_t steps_done_ = 0;
};

}  // namespace headroom
