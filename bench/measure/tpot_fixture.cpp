// A sample is one token: one replay of a graph that lengthens the sequences and then, layer by layer, appends
// the token's K and V to that layer's cache and attends over it. The caches start a few tokens short of the
// context and grow to it, so the plans are decode's own at that context. Then they are wound back and grow
// again.

#include <algorithm>

#include "bench/measure/fixture.hpp"
#include "kernels/kv/append.hpp"
#include "kernels/reference/random_fill.hpp"

namespace headroom {
namespace {

constexpr int64_t kMostTokens = 32;

class TpotFixture final : public Fixture {
 public:
  using Fixture::Fixture;

  void seed_inputs() override {
    tokens_ = tokens_to_generate();
    if (tokens_ == 0)
      throw CaseEnded(Status::skipped,
                      "the beams have no token of their own to generate; raise generated or context");
    uint64_t seed = 0;
    for (LayerRig& rig : mutable_rigs()) {
      const Problem& problem = rig.layers.problem;
      rig.tables.emplace(problem, Phase::decode);
      // Seeded while short, a cache holds NaN wherever an append is yet to come.
      if (rig.layers.appends) rig.tables->shorten(tokens_, card().stream);
      for (int64_t layer = 0; layer < rig.layers.count; ++layer) {
        rig.tensors.emplace_back(*rig.tables, Seeding{++seed}, card().stream);
        if (!rig.layers.appends) continue;
        const int64_t elements = problem.sequences() * 2 * problem.heads.kv * problem.heads.size;
        fill_runs(new_kv_.emplace_back(elements * kElementBytes).data(), 1, elements, elements,
                  {problem.dtype, ~seed}, card().stream);
      }
    }
  }

  void run_once() override {
    enqueue_token();
    ++generated_;
  }

  void verify(Row& row) override {
    while (generated_ < tokens_) graph_ ? static_cast<void>(sample()) : run_once();
    verify_guards();
    for (const LayerRig& rig : rigs()) {
      for (const SeededTensors& layer : rig.tensors)
        accept(Reference(layer, card().stream).check(layer, card().stream), row);
    }
  }

  int64_t capture() override {
    for (const LayerRig& rig : rigs()) {
      for (const SeededTensors& layer : rig.tensors) layer.poison_output(card().stream);
    }
    graph_.emplace(card().stream, [&] { enqueue_token(); });
    return 1;
  }

  /// Always cold: in a model the weights pass through the L2 between one token's attention and the next's.
  double sample() override {
    if (generated_ == tokens_) wind_back();
    ++generated_;
    return card().timer.seconds(*graph_, Cache::cold, card().stream);
  }

  void add_rates(Row& row) const override {
    Fixture::add_rates(row);
    row.counters["tpot_ms"] = row.timing->seconds * 1e3;
    row.notes.emplace_back("TPOT covers attention only: each attention layer's cache append and decode");
  }

 private:
  /// As many as the shortest sequence has, and with beams as many as are a beam's own.
  [[nodiscard]] int64_t tokens_to_generate() const {
    int64_t tokens = kMostTokens;
    for (const LayerRig& rig : rigs()) {
      if (!rig.layers.appends) continue;
      const Problem& problem = rig.layers.problem;
      const int64_t shortest = problem.lengths.empty()
                                   ? problem.context
                                   : *std::min_element(problem.lengths.begin(), problem.lengths.end());
      tokens = std::min(tokens, problem.has_beam_tokens() ? problem.own_tokens(shortest) : shortest);
    }
    return tokens;
  }

  void wind_back() {
    for (const LayerRig& rig : rigs()) {
      if (rig.layers.appends) rig.tables->shorten(tokens_, card().stream);
    }
    generated_ = 0;
  }

  void enqueue_token() const {
    auto new_kv = new_kv_.begin();
    for (const LayerRig& rig : rigs()) {
      const Problem& problem = rig.layers.problem;
      if (rig.layers.appends) advance_lengths(problem, rig.tensors.front().view().kv, card().stream);
      for (const SeededTensors& layer : rig.tensors) {
        if (rig.layers.appends) append_tokens(problem, layer.view().kv, (new_kv++)->data(), card().stream);
        rig.call->run(layer.view(), rig.workspaces.front().view(), card().stream);
      }
    }
  }

  std::vector<Buffer> new_kv_;  ///< One for each layer that appends.
  std::optional<Graph> graph_;
  int64_t tokens_ = 0;
  int64_t generated_ = 0;
};

}  // namespace

std::unique_ptr<Fixture> make_tpot_fixture(Card& card, Backend& backend, const Case& c) {
  return std::make_unique<TpotFixture>(card, backend, c);
}

}  // namespace headroom
