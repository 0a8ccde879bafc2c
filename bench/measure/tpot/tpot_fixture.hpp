#pragma once

#include "bench/measure/fixture.hpp"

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
  /// Once a layer's newest K and V are in its 16-bit cache.
  void attend(const LayerRig& rig, const SeededTensors& layer) const;

  virtual void enqueue_step();
  /// With the lengths shortened, makes everything ready for the first step.
  virtual void enqueue_start();

 private:
  std::vector<Buffer> new_kv_;  ///< One for each layer that appends.
  std::optional<Graph> graph_;
  int64_t steps_done_ = 0;
};

}  // namespace headroom
