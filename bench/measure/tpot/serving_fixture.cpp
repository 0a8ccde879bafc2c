#include "bench/measure/tpot/serving_fixture.hpp"

#include <utility>

#include "analysis/result/metrics.hpp"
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
    Prefill& prefill = prefills_.emplace_back();
    for (const PrefillCall& call : prefill_calls(workload(), layers, card.defects)) {
      const auto plan = [&](const Problem& problem) {
        return BoundCall(backend, Op::fmha, problem, call.prefix);
      };
      const auto falls_back = [](const BoundCall& planned) { return planned.call->fallback().has_value(); };
      enrol(prefill.calls.emplace_back(plan_prefill(workload(), call.problem, plan, falls_back)),
            layers.count);
    }
    prefill.over_cache =
        layers.decompresses() ? prefill_problem(workload(), layers) : prefill.calls.front().problem;
  }
}

void ServingFixture::seed_inputs() {
  seed_caches();
  network_.emplace(workload(), card().stream);
  if (!workload().prefills()) return;
  prompts_.emplace(workload());
  for (std::size_t group = 0; group < prefills_.size(); ++group) {
    Prefill& prefill = prefills_[group];
    const Layers& layers = rigs()[group].layers;
    prefill.tables.emplace(workload().prompts, prompts_->chunks, prefill.over_cache);
    if (layers.decompresses()) prefill.decompressed.emplace(workload(), layers, card().defects);
  }
  for (const LayerRig& rig : rigs()) {
    if (!rig.layers.appends) continue;
    for (const SeededTensors& layer : rig.tensors) layer.poison_cache(card().stream);
  }
}

void ServingFixture::prepare_workspace() {
  add_workspace();
  network_->use(card().gpu, card().cublas,
                {workspace().region<std::byte>(unfused::kCublas), kCublasWorkspaceBytes});
}

void ServingFixture::start(Row& row) {
  if (workload().prefills()) row.phase = ServingPhase::prefill;
  for (std::size_t group = 0; group < prefills_.size(); ++group) {
    for (const BoundCall& fmha : prefills_[group].calls)
      fmha.call->prepare(call_tensors(0, group, rigs()[group].tensors.front()), fmha.workspaces.front(),
                         card().stream);
  }
  enqueue_prefill();
  card().stream.synchronize();
  row.phase = ServingPhase::first_step;
  prepare_rigs();
}

void ServingFixture::run_once(Row& row) {
  start(row);
  step();
  card().stream.synchronize();
  row.phase = ServingPhase::decode;
}

AttentionTensors ServingFixture::chunk_tensors(std::size_t chunk, std::size_t group,
                                               const SeededTensors& layer) const {
  const Problem& decode = rigs()[group].problem;
  AttentionTensors tensors = prefills_[group].tables->tensors(chunk, layer.unquantised().kv,
                                                              cached_sequences(decode) / decode.batch);
  tensors.q = workspace().region(own_region::kStagedQueries);
  tensors.out =
      rigs()[group].layers.compression ? workspace().region(own_region::kLatentOutput) : network_->attended();
  tensors.sinks = layer.view().sinks;
  tensors.lists = workspace().region<int>(own_region::kLists);
  return tensors;
}

AttentionTensors ServingFixture::call_tensors(std::size_t chunk, std::size_t group,
                                              const SeededTensors& layer) const {
  const AttentionTensors cache = chunk_tensors(chunk, group, layer);
  const auto& decompressed = prefills_[group].decompressed;
  return decompressed ? decompressed->own_tensors(chunk, cache, workspace(), network_->attended()) : cache;
}

// The first run is profiled, so it cannot hold the reference's launches, and each chunk overwrites the output
// of the last. So the prefill runs once more, and is checked as it goes.
void ServingFixture::verify(Row& row) {
  if (workload().prefills() && !std::exchange(prefill_was_checked_, true)) {
    const auto later_phase = std::exchange(row.phase, ServingPhase::prefill);
    shorten();
    enqueue_prefill(&row);
    row.phase = later_phase;
  }
  TpotFixture::verify(row);
}

void ServingFixture::attend_chunk(const BoundCall& fmha, const AttentionTensors& tensors, int64_t tokens,
                                  Row* checked) const {
  if (checked == nullptr) return fmha.call->run(tensors, fmha.workspaces.front(), card().stream);
  const Problem& problem = fmha.problem;
  const Reference reference(problem, tensors, card().stream);
  check(cudaMemsetAsync(tensors.out, kNanByte,
                        tokens * problem.heads.q * problem.value_size() * kElementBytes, card().stream),
        "poisoning the output");
  fmha.call->run(tensors, fmha.workspaces.front(), card().stream);
  accept(reference.check(problem, tensors.out, card().stream), *checked);
}

void ServingFixture::enqueue_calls() const {
  TpotFixture::enqueue_calls();
  for (std::size_t group = 0; group < prefills_.size(); ++group)
    attend_chunk(prefills_[group].calls.front(), call_tensors(0, group, rigs()[group].tensors.front()), 0,
                 nullptr);
}

const void* ServingFixture::prefill_layer(std::size_t chunk, std::size_t group, const SeededTensors& layer,
                                          const Network::Pass& pass, Row* checked) {
  const Prefill& prefill = prefills_[group];
  const Layers& layers = rigs()[group].layers;
  const AttentionTensors cache = chunk_tensors(chunk, group, layer);
  const LatentPass latent(*network_, pass, layers, prefill.over_cache);
  void* staged = workspace().region(own_region::kStagedQueries);
  const auto attend_with = [&](std::size_t call, const AttentionTensors& tensors, int64_t tokens) {
    attend_chunk(prefill.calls[call], tensors, tokens, checked);
  };
  if (prefill.decompressed) {
    latent.stage_plain_queries(cache, staged);
    prefill.decompressed->run(chunk, latent, pass.projected, call_tensors(chunk, group, layer),
                              layer.unquantised().kv, workspace(), attend_with, card().stream);
    return network_->attended();
  }

  if (layers.compression) {
    latent.stage_absorbed_queries(cache, staged);
  } else {
    rotate_and_append(prefill.over_cache, pass.rows, cache.first_query, pass.projected, staged, cache.kv,
                      card().stream);
  }
  if (const Index* index = index_of(layer)) {
    const IndexerPlan& plan = *index->plans->prefill;
    IndexTensors tensors = index->seeded.tensors(workspace().region<int>(own_region::kLists));
    void* inputs = workspace().region(own_region::kIndexInputs);
    tensors.inputs = inputs;
    network_->project_source(pass, pass.weights.index, plan.geometry.input_width, inputs);
    choose_keys(plan, tensors, cache);
    if (checked != nullptr) verify_keys(plan, tensors, cache, pass.rows);
  }
  attend_with(0, cache, pass.rows);
  return layers.compression ? latent.expand(cache.out) : cache.out;
}

void ServingFixture::enqueue_prefill(Row* checked) {
  const NvtxRange range("prefill");
  for (std::size_t number = 0; prompts_ && number < prompts_->chunks.size(); ++number) {
    const Chunk& chunk = prompts_->chunks[number];
    if (network_->shape().whole)
      network_->embed(chunk.tokens, prompts_->tokens.data<int>() + chunk.first_token);
    std::size_t depth = 0;
    for (std::size_t group = 0; group < prefills_.size(); ++group) {
      const auto& layers = rigs()[group].tensors;
      for (const SeededTensors& layer : layers) {
        const NvtxRange layer_range("layer");
        const bool is_checked = is_sampled(number, prompts_->chunks.size()) &&
                                (&layer == &layers.front() || &layer == &layers.back());
        network_->run_layer(depth++, chunk.tokens, [&](const Network::Pass& pass) {
          return prefill_layer(number, group, layer, pass, is_checked ? checked : nullptr);
        });
      }
    }
    const auto [first_row, rows] = prompts_->endings[number];
    network_->keep_last_rows(first_row, rows, prompts_->last_rows.data<int>());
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
  const Problem& problem = rig.problem;
  network_->run_layer(depth, network_->shape().step_rows, [&](const Network::Pass& pass) {
    const LatentPass latent(*network_, pass, rig.layers, problem);
    if (rig.layers.compression) {
      latent.stage_absorbed_queries(layer.unquantised(), layer.queries());
    } else {
      rotate_and_append(problem, pass.rows, nullptr, pass.projected, layer.queries(), layer.unquantised().kv,
                        card().stream);
    }
    if (const Index* index = index_of(layer))
      network_->project_source(pass, pass.weights.index, index->plans->decode->geometry.input_width,
                               index->seeded.inputs());
    attend(rig, layer);
    return rig.layers.compression ? latent.expand(layer.view().out) : layer.view().out;
  });
}

void ServingFixture::enqueue_step() {
  network_->embed(network_->shape().step_rows, network_->searches().tokens);
  TpotFixture::enqueue_step();
  network_->choose(false);
}

int64_t ServingFixture::capture() {
  const Timer& timer = card().timer;
  const Repeatable attention_alone = backend().capture(card().stream, [&] { TpotFixture::enqueue_calls(); });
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
  metric("attention_share").set(row, attention_seconds_ / row.timing->seconds);
  if (first_token_seconds_) metric("ttft_ms").set(row, 1e3 * *first_token_seconds_);
}

}  // namespace headroom
