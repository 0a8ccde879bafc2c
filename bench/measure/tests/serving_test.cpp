// A tiny model on the GPU against the same weights on the CPU, one step at a time.

#include <cmath>
#include <set>

#include <gtest/gtest.h>

#include "bench/measure/measurement.hpp"
#include "bench/measure/tests/cpu_decoder.hpp"
#include "bench/measure/tpot/serving_fixture.hpp"
#include "kernels/tests/gpu_test.hpp"

namespace headroom {
namespace {

constexpr Heads kHeads{4, 2, 128};
constexpr int64_t kWindow = 24;
constexpr int64_t kVocabulary = 101;

/// Chunks of 48 cut its prompts in the middle, and hold parts of two.
Case tiny() {
  return {.op = Op::tpot,
          .model = {.layers = 2,
                    .attention_layers = {{1, {.heads = kHeads}}, {1, {.heads = kHeads, .window = kWindow}}},
                    .hidden = 72,
                    .mlp = 104,
                    .vocabulary = kVocabulary},
          .problem = {.dtype = DType::fp16, .batch = 3, .context = 70, .page_tokens = 16},
          .generated = 6,
          .lengths = Lengths::ragged,
          .scope = Scope::model,
          .chunk = 48};
}

/// What the GPU holds after a choice of tokens.
struct Snapshot {
  std::vector<float> logits, scores;
  std::vector<int> tokens, parents;

  bool operator==(const Snapshot&) const = default;
};

struct Beam {
  CpuDecoder::Sequence sequence;
  double score = 0;
};

class Serving : public GpuTest {
 protected:
  /// Generates twice over, and gives the second time's choices: from a graph, unless the case is eager.
  std::vector<Snapshot> generate(const Case& c) {
    if (!card_) card_.emplace(0, Defects{}, false);
    fixture_.emplace(*card_, card_->backend(c), c);
    Row row;
    fixture_->seed_inputs();
    fixture_->prepare_workspace();
    fixture_->start(row);
    fixture_->verify(row);
    fixture_->capture();

    std::vector<Snapshot> snapshots;
    for (int64_t step = 0; step <= fixture_->workload().steps; ++step) {
      if (step > 0) fixture_->step();
      const Network::Choice& choice = fixture_->network().choice();
      snapshots.push_back(
          {choice.logits.download<float>(card_->stream), choice.scores.download<float>(card_->stream),
           choice.tokens.download<int>(card_->stream), choice.parents.download<int>(card_->stream)});
    }
    return snapshots;
  }

  /// The CPU follows the GPU's choices, so a near tie cannot send them apart, and holds each to be the best.
  void expect_cpu_agrees(const Case& c, double tolerance = 0.02) {
    SCOPED_TRACE(name_of(c));
    const std::vector<Snapshot> snapshots = generate(c);
    std::vector<Problem> calls;
    for (const LayerGroup& group : c.model.attention_layers)
      calls.insert(calls.end(), group.count, group.call);
    const CpuDecoder cpu(fixture_->network(), calls, card_->stream);
    const Problem& prompts = fixture_->workload().prompts;
    const std::vector<int> all_tokens = fixture_->prompts().tokens.download<int>(card_->stream);
    auto next_token = all_tokens.begin();
    for (int64_t request = 0; request < c.problem.batch; next_token += prompts.length(request++)) {
      std::vector<Beam> beams(1);
      for (int64_t i = 0; i < prompts.length(request); ++i) cpu.feed(beams.front().sequence, next_token[i]);
      for (const Snapshot& gpu : snapshots) {
        beams = prompts.q_len == 1
                    ? check_search(cpu, beams, gpu, request * c.problem.beams, c.problem.beams, tolerance)
                    : check_drafts(cpu, beams.front(), gpu, request * prompts.q_len, prompts.q_len,
                                   &gpu == &snapshots.front(), tolerance);
      }
    }
  }

  Row measured(const Case& c, const Defects& defects = {}) {
    card_.emplace(0, defects, true);
    return measure(*card_, card_->backend(c), c, [](int64_t count, const auto& sample) {
      for (int64_t i = 0; i < count; ++i) sample();
    });
  }

 private:
  static void expect_logits(const CpuDecoder::Vector& expected, const Snapshot& gpu, int64_t row,
                            double tolerance) {
    for (int64_t token = 0; token < kVocabulary; ++token)
      ASSERT_NEAR(gpu.logits[row * kVocabulary + token], expected[token], tolerance) << "row " << row;
  }

  static std::vector<Beam> check_search(const CpuDecoder& cpu, const std::vector<Beam>& beams,
                                        const Snapshot& gpu, int64_t first_row, int64_t width,
                                        double tolerance) {
    std::vector<double> scores;  // [beam][token]
    for (std::size_t beam = 0; beam < beams.size(); ++beam) {
      const CpuDecoder::Vector& logits = beams[beam].sequence.logits.back();
      expect_logits(logits, gpu, first_row + static_cast<int64_t>(beam), tolerance);
      double sum = 0;
      for (const double logit : logits) sum += std::exp(logit);
      for (const double logit : logits) scores.push_back(beams[beam].score + logit - std::log(sum));
    }
    std::vector<double> ranked = scores;
    std::sort(ranked.begin(), ranked.end(), std::greater());

    std::vector<Beam> next;
    std::set<int64_t> choices;
    for (int64_t rank = 0; rank < width; ++rank) {
      const int64_t row = first_row + rank;
      const int64_t choice = gpu.parents[row] * kVocabulary + gpu.tokens[row];
      EXPECT_TRUE(choices.insert(choice).second);
      EXPECT_NEAR(scores.at(choice), ranked[rank], 2 * tolerance) << "rank " << rank;
      EXPECT_NEAR(gpu.scores[row], scores.at(choice), 2 * tolerance);
      next.push_back({beams.at(gpu.parents[row]).sequence, gpu.scores[row]});
      cpu.feed(next.back().sequence, gpu.tokens[row]);
    }
    return next;
  }

  /// Each of a step's rows chooses greedily, and all the choices are the next step's tokens.
  static std::vector<Beam> check_drafts(const CpuDecoder& cpu, Beam beam, const Snapshot& gpu,
                                        int64_t first_row, int64_t q_len, bool after_prefill,
                                        double tolerance) {
    const std::vector<CpuDecoder::Vector> all_logits = beam.sequence.logits;
    for (int64_t i = 0; i < q_len; ++i) {
      const CpuDecoder::Vector& logits = all_logits[all_logits.size() - (after_prefill ? 1 : q_len - i)];
      expect_logits(logits, gpu, first_row + i, tolerance);
      const int token = gpu.tokens[first_row + i];
      cpu.feed(beam.sequence, token);
      EXPECT_NEAR(logits.at(token), *std::max_element(logits.begin(), logits.end()), 2 * tolerance);
    }
    return {beam};
  }

  std::optional<Card> card_;
  std::optional<ServingFixture> fixture_;
};

TEST_F(Serving, GroupsHaveTheirOwnSizesAndAWindowReusesItsPages) {
  Case c = tiny();
  c.problem.context = 300;
  c.model.attention_layers.back().call = {.heads = {2, 1, 192}, .window = kWindow, .value_channels = 128};
  ASSERT_GT(workload_of(c).groups.back().problem.kept_tokens, 0);
  expect_cpu_agrees(c);
}

TEST_F(Serving, GreedyTokensMatchTheCpuOnEveryPath) {
  Case c = tiny();
  expect_cpu_agrees(c);
  c.problem.path = Path::portable;
  c.layout = Layout::contiguous;
  expect_cpu_agrees(c);
}

TEST_F(Serving, BeamsMatchTheCpu) {
  Case c = tiny();
  for (const Layout layout : {Layout::paged, Layout::contiguous}) {
    c.layout = layout;
    c.problem.beams = layout == Layout::paged ? 4 : 3;
    expect_cpu_agrees(c);
  }
}

TEST_F(Serving, SeveralTokensAStepMatchTheCpu) {
  Case c = tiny();
  c.q_len = 3;
  expect_cpu_agrees(c);
}

TEST_F(Serving, QuantisedCachesStayNearTheCpu) {
  Case c = tiny();
  c.problem.kv = {KvFormat::Kind::fp8};
  c.problem.beams = 2;
  expect_cpu_agrees(c, 0.2);

  // Token 256 finishes a group, in the middle of a step.
  c = tiny();
  c.model.attention_layers = {{2, {.heads = kHeads}}};
  c.problem.kv = {KvFormat::Kind::kvarn, 8, 8};
  c.problem.context = 252;
  c.problem.batch = 1;
  c.q_len = 3;
  c.generated = 9;
  expect_cpu_agrees(c, 0.03);
}

TEST_F(Serving, GraphAndEagerRunsAgreeBitForBit) {
  Case c = tiny();
  c.problem.beams = 4;
  const std::vector<Snapshot> replayed = generate(c);
  c.launch = Launch::eager;
  EXPECT_TRUE(generate(c) == replayed);
  EXPECT_NE(replayed.front().tokens, replayed.back().tokens);
}

TEST_F(Serving, TheFallbackPadsTheWholeBatchInEveryLayer) {
  Case c = tiny();
  c.problem.dtype = DType::bf16;
  const Row fused = measured(c);
  const Row unfused = measured(c, {Defect::fmha_probe_miss});
  ASSERT_EQ(fused.status, Status::ok) << fused.message;
  ASSERT_EQ(unfused.status, Status::ok) << unfused.message;
  EXPECT_EQ(fused.fallbacks, 0);
  EXPECT_EQ(unfused.fallbacks, 2);
  EXPECT_GT(unfused.counters.at("ttft_ms"), 0);
  EXPECT_GE(unfused.counters.at("tpot_p99_ms"), unfused.counters.at("tpot_ms"));
}

}  // namespace
}  // namespace headroom
