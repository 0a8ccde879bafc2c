#include "bench/measure/tpot/tpot_fixture.hpp"

#include "analysis/result/metrics.hpp"
#include "analysis/statistics/percentile.hpp"
#include "kernels/kv/append.hpp"
#include "kernels/reference/index_check.hpp"
#include "kernels/reference/random_fill.hpp"
#include "profiles/nvtx_range.hpp"

namespace headroom {

void TpotFixture::seed_caches() {
  for (LayerRig& rig : mutable_rigs()) rig.tables.emplace(rig.problem, Phase::decode);
  shorten();  // Seeded while short, a cache holds NaN wherever an append is yet to come.
  uint64_t seed = 0;
  auto plans = own_plan().indexers.begin();
  for (LayerRig& rig : mutable_rigs()) {
    const Layers& layers = rig.layers;
    for (int64_t number = 0; number < layers.count; ++number) {
      SeededTensors& layer = rig.tensors.emplace_back(*rig.tables, Seeding{++seed}, card().stream);
      if (layers.has_indexer(number)) {
        indexes_.emplace(&layer, Index{&*plans,
                                       {layers.problem, layers.indexer, plans->decode->geometry.queries, seed,
                                        card().stream}});
      } else if (layers.indexers > 0) {
        layer.borrow_lists(rig.tensors[number - 1]);
      }
    }
    ++plans;
  }
}

const TpotFixture::Index* TpotFixture::index_of(const SeededTensors& layer) const {
  const auto found = indexes_.find(&layer);
  return found != indexes_.end() ? &found->second : nullptr;
}

void TpotFixture::choose_keys(const IndexerPlan& plan, const IndexTensors& tensors,
                              const AttentionTensors& attention) const {
  const NvtxRange range("indexer");
  run_indexer(plan, tensors, attention, workspaces().front().view(), card().stream);
}

void TpotFixture::verify_keys(const IndexerPlan& plan, const IndexTensors& tensors,
                              const AttentionTensors& attention, int64_t queries) const {
  if (const auto fault = wrong_lists(plan, tensors, attention, queries, card().stream))
    throw CaseEnded(Status::wrong_result, *fault);
}

void TpotFixture::seed_inputs() {
  seed_caches();
  for (const LayerRig& rig : rigs()) {
    const Problem& problem = rig.problem;
    const int64_t elements =
        problem.sequences() * problem.heads.kv * (problem.key_size() + problem.stored_value_size());
    for (int64_t layer = 0; layer < rig.layers.count; ++layer) {
      const RandomValues values{problem.dtype, ~new_kv_.size()};
      Buffer& new_kv = new_kv_.emplace_back();
      if (!rig.layers.appends) continue;
      new_kv = Buffer(elements * kElementBytes);
      fill_runs(new_kv.data(), 1, elements, elements, values, card().stream);
    }
  }
}

void TpotFixture::shorten() {
  for (const LayerRig& rig : rigs()) {
    if (rig.layers.appends) rig.tables->shorten(workload().steps * rig.problem.q_len, card().stream);
  }
  steps_done_ = 0;
}

void TpotFixture::enqueue_start() {
  for (const LayerRig& rig : rigs()) {
    for (const SeededTensors& layer : rig.tensors) layer.quantise(Tokens::all, card().stream);
  }
}

void TpotFixture::attend(const LayerRig& rig, const SeededTensors& layer) const {
  if (rig.layers.appends) layer.quantise(Tokens::newest, card().stream);
  if (const Index* index = index_of(layer))
    choose_keys(*index->plans->decode, index->seeded.tensors(layer.lists()), layer.view());
  rig.call->run(layer.view(), rig.workspaces.front(), card().stream);
}

void TpotFixture::enqueue_advance(const LayerRig& rig) {
  if (rig.layers.appends) advance_lengths(rig.problem, rig.tensors.front().unquantised().kv, card().stream);
}

void TpotFixture::enqueue_layer(const LayerRig& rig, const SeededTensors& layer, std::size_t depth) {
  if (rig.layers.appends)
    append_tokens(rig.problem, layer.unquantised().kv, new_kv_[depth].data(), card().stream);
  attend(rig, layer);
}

void TpotFixture::enqueue_step() {
  std::size_t depth = 0;
  for (const LayerRig& rig : rigs()) {
    enqueue_advance(rig);
    for (const SeededTensors& layer : rig.tensors) {
      const NvtxRange range("layer");
      enqueue_layer(rig, layer, depth++);
    }
    for (int64_t borrower = 0; borrower < rig.layers.borrowers; ++borrower) {
      const NvtxRange range("layer");
      rig.call->run(rig.tensors.back().view(), rig.workspaces.front(), card().stream);
    }
  }
}

void TpotFixture::step() {
  const NvtxRange range("token");
  step_.enqueue();
  ++steps_done_;
}

void TpotFixture::verify(Row& row) {
  while (steps_done_ < workload().steps) step();
  verify_guards();
  for (const LayerRig& rig : rigs()) {
    for (const SeededTensors& layer : rig.tensors) {
      if (const Index* index = index_of(layer)) {
        const IndexerPlan& plan = *index->plans->decode;
        verify_keys(plan, index->seeded.tensors(layer.lists()), layer.view(), plan.geometry.queries);
      }
      accept(Reference(layer, card().stream).check(layer, card().stream), row);
    }
  }
}

int64_t TpotFixture::capture() {
  if (measured_case().launch == Launch::graph) step_ = backend().capture(card().stream, step_.enqueue);
  poison_outputs();
  return 1;
}

/// Always cold: in a model the weights pass through the L2 between one token's attention and the next's.
double TpotFixture::sample() {
  if (steps_done_ == workload().steps) {
    shorten();
    enqueue_start();
  }
  return card().timer.seconds({[&] { step(); }, step_.launch}, Cache::cold, card().stream);
}

void TpotFixture::add_rates(Row& row) const {
  Fixture::add_rates(row);
  const Problem& problem = rigs().front().problem;
  const auto tokens = static_cast<double>(problem.q_len);
  metric("tpot_ms").set(row, 1e3 * row.timing->seconds / tokens);
  metric("tpot_p99_ms").set(row, 1e3 * percentile_99(row.timing->samples) / tokens);
  if (const auto& ceilings = card().ceilings)
    row.counters["floor_ms"] = 1e3 * work().bytes / ceilings->read_bytes_per_second / tokens;
  row.counters["tokens_per_second"] = static_cast<double>(problem.batch) * tokens / row.timing->seconds;
  row.notes.push_back(scope_note(measured_case()));
  if (problem.q_len > 1) row.notes.emplace_back("TPOT counts all of a step's q_len tokens as accepted");
}

}  // namespace headroom
