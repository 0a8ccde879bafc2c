#include "bench/measure/tpot/serving_fixture.hpp"

#include <utility>

#include "analysis/statistics/median.hpp"
#include "kernels/plan/fmha_plan.hpp"
#include "kernels/plan/tensor_sizes.hpp"
#include "profiles/nvtx_range.hpp"

namespace headroom {
namespace {

/// The median of five runs, or of as many as start within a second.
double brief_median(const std::function<double()>& seconds) {
  std::vector<double> samples;
  for (double spent = 0; samples.size() < 5 && spent < 1;) spent += samples.emplace_back(seconds());
  return median(samples);
}

/// The first two chunks, the middle one and the last.
bool is_sampled(std::size_t chunk, std::size_t chunks) {
  return chunk < 2 || chunk == chunks / 2 || chunk + 1 == chunks;
}

}  // namespace

ServingFixture::ServingFixture(Card& card, Backend& backend, const Case& c) : TpotFixture(card, backend, c) {
  if (!workload().prefills()) return;
  for (const Layers& layers : workload().groups) {
    const auto plan = [&](const Problem& problem) { return Prefill(backend, problem, layers.prefix); };
    const auto falls_back = [](const Prefill& prefill) { return prefill.call->fallback().has_value(); };
    enrol(prefills_.emplace_back(plan_prefill(workload(), layers, plan, falls_back)), layers.count);
  }
}

void ServingFixture::seed_inputs() {
  seed_caches();
  network_.emplace(workload(), card().stream);
  if (!workload().prefills()) return;
  prompts_.emplace(workload());
  for (Prefill& prefill : prefills_)
    prefill.tables.emplace(workload().prompts, prompts_->chunks(), prefill.problem);
  for (const LayerRig& rig : rigs()) {
    if (!rig.layers.appends) continue;
    for (const SeededTensors& layer : rig.tensors) layer.poison_cache(card().stream);
  }
}

void ServingFixture::prepare_workspace() {
  add_workspace();
  network_->use(card().cublas,
                {workspaces().front().view().region<std::byte>(unfused::kCublas), kCublasWorkspaceBytes});
}

void ServingFixture::start(Row& row) {
  if (workload().prefills()) row.phase = kPrefillPhase;
  for (std::size_t group = 0; group < prefills_.size(); ++group) {
    const Prefill& prefill = prefills_[group];
    prefill.call->prepare(chunk_tensors(0, group, rigs()[group].tensors.front()), prefill.workspaces.front(),
                          card().stream);
  }
  enqueue_prefill();
  card().stream.synchronize();
  row.phase = kFirstStepPhase;
  prepare_rigs();
}

void ServingFixture::run_once(Row& row) {
  start(row);
  step();
  card().stream.synchronize();
  row.phase = kDecodePhase;
}

AttentionTensors ServingFixture::chunk_tensors(std::size_t chunk, std::size_t group,
                                               const SeededTensors& layer) const {
  const Problem& decode = rigs()[group].layers.problem;
  AttentionTensors tensors = prefills_[group].tables->tensors(chunk, layer.unquantised().kv,
                                                              cached_sequences(decode) / decode.batch);
  tensors.q = staged_queries();
  tensors.out = network_->attended();
  tensors.sinks = layer.view().sinks;
  return tensors;
}

// The first run is profiled, so it cannot hold the reference's launches, and each chunk overwrites the output
// of the last. So the prefill runs once more, and is checked as it goes.
void ServingFixture::verify(Row& row) {
  if (workload().prefills() && !std::exchange(prefill_was_checked_, true)) {
    const std::string later_phase = std::exchange(row.phase, kPrefillPhase);
    shorten();
    enqueue_prefill(&row);
    row.phase = later_phase;
  }
  TpotFixture::verify(row);
}

void ServingFixture::attend_checked(const Prefill& prefill, const AttentionTensors& tensors, int64_t tokens,
                                    Row& row) const {
  const Reference reference(prefill.problem, tensors, card().stream);
  check(cudaMemsetAsync(tensors.out, kNanByte, tokens * attended_width(prefill.problem) * kElementBytes,
                        card().stream),
        "poisoning the output");
  prefill.call->run(tensors, prefill.workspaces.front(), card().stream);
  accept(reference.check(prefill.problem, tensors.out, card().stream), row);
}

void ServingFixture::enqueue_calls() const {
  TpotFixture::enqueue_calls();
  for (std::size_t group = 0; group < prefills_.size(); ++group) {
    const Prefill& prefill = prefills_[group];
    prefill.call->run(chunk_tensors(0, group, rigs()[group].tensors.front()), prefill.workspaces.front(),
                      card().stream);
  }
}

void ServingFixture::enqueue_prefill(Row* checked) {
  const NvtxRange range("prefill");
  for (std::size_t number = 0; prompts_ && number < prompts_->chunks().size(); ++number) {
    const Chunk& chunk = prompts_->chunks()[number];
    if (network_->shape().whole)
      network_->embed(chunk.tokens, prompts_->tokens().data<int>() + chunk.first_token);
    std::size_t depth = 0;
    for (std::size_t group = 0; group < prefills_.size(); ++group) {
      const Prefill& prefill = prefills_[group];
      for (const SeededTensors& layer : rigs()[group].tensors) {
        const NvtxRange layer_range("layer");
        const AttentionTensors tensors = chunk_tensors(number, group, layer);
        network_->run_layer(depth++, chunk.tokens, [&](const void* projected) {
          rotate_and_append(prefill.problem, chunk.tokens, tensors.first_query, projected, staged_queries(),
                            tensors.kv, card().stream);
          const auto& layers = rigs()[group].tensors;
          if (checked != nullptr && is_sampled(number, prompts_->chunks().size()) &&
              (&layer == &layers.front() || &layer == &layers.back())) {
            attend_checked(prefill, tensors, chunk.tokens, *checked);
          } else {
            prefill.call->run(tensors, prefill.workspaces.front(), card().stream);
          }
          return tensors.out;
        });
      }
    }
    const auto [first_row, rows] = prompts_->ending_in(number);
    network_->keep_last_rows(first_row, rows, prompts_->last_rows());
  }
  enqueue_start();
}

void ServingFixture::enqueue_start() {
  TpotFixture::enqueue_start();
  network_->choose(true);
}

void ServingFixture::enqueue_advance(const LayerRig& rig) {
  TpotFixture::enqueue_advance(rig);
  if (network_->shape().whole && network_->shape().beams > 1)
    follow_parents(network_->searches(), rig.tensors.front().unquantised().kv, card().stream);
}

void ServingFixture::enqueue_layer(const LayerRig& rig, const SeededTensors& layer, std::size_t depth) {
  const int64_t rows = network_->shape().step_rows;
  network_->run_layer(depth, rows, [&](const void* projected) {
    rotate_and_append(rig.layers.problem, rows, nullptr, projected, layer.queries(), layer.unquantised().kv,
                      card().stream);
    attend(rig, layer);
    return layer.view().out;
  });
}

void ServingFixture::enqueue_step() {
  network_->embed(network_->shape().step_rows, network_->searches().tokens);
  TpotFixture::enqueue_step();
  network_->choose(false);
}

int64_t ServingFixture::capture() {
  const Timer& timer = card().timer;
  const Replay attention_alone = backend().capture(card().stream, [&] { TpotFixture::enqueue_calls(); });
  attention_seconds_ =
      brief_median([&] { return timer.seconds(attention_alone, Cache::cold, card().stream); });
  if (workload().prefills()) {
    shorten();
    first_token_seconds_ = brief_median([&] {
      return timer.seconds({[&] { enqueue_prefill(); }, Launch::eager}, Cache::cold, card().stream);
    });
  }
  return TpotFixture::capture();
}

void ServingFixture::add_rates(Row& row) const {
  TpotFixture::add_rates(row);
  row.counters["attention_share"] = attention_seconds_ / row.timing->seconds;
  if (first_token_seconds_) row.counters["ttft_ms"] = 1e3 * *first_token_seconds_;
}

}  // namespace headroom
