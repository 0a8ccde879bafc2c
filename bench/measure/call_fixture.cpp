// A sample is one graph of several calls, so that the few microseconds around a replay are a small part of
// it. With a cold cache each of those calls has its own copy of what it reads:
// its tensors or, for a combine, its partials.

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "bench/measure/audit.hpp"
#include "bench/measure/ceilings.hpp"
#include "bench/measure/fixture.hpp"
#include "kernels/reference/inspect.hpp"

namespace headroom {
namespace {

constexpr uint64_t kSeed = 1;
constexpr double kSampleSeconds = 1e-3;
constexpr int64_t kMostCalls = 64;
constexpr Ceilings kNominalCeilings{.read_bytes_per_second = 3e12, .flops_per_second = 6e14};

class CallFixture final : public Fixture {
 public:
  using Fixture::Fixture;

  void seed_inputs() override {
    if (measured_case().problem.fp8_inputs && card().ceilings && !card().fp8_ceilings) {
      card().fp8_ceilings = {card().ceilings->read_bytes_per_second,
                             measure_fp8_flops(card().timer, card().cublas, card().stream)};
    }
    rig().tables.emplace(rig().problem, workload().phase);
    add_tensors();
    seeded_digest_ = rig().tensors.front().input_digest(card().stream);
  }

  void run_once(Row& /*row*/) override { run(0); }

  void verify(Row& row) override {
    const SeededTensors& first = rig().tensors.front();
    unload_tensors();
    verify_guards();
    if (first.input_digest(card().stream) != seeded_digest_)
      throw CaseEnded(Status::wrong_result, kChangedInputs);
    const SkipWalker walker = rig().call->skip_walker(first.tables());
    if (!reference_) reference_.emplace(first, card().stream, walker);
    accept(reference_->check(first, card().stream), row);
    if (rig().tensors.size() > 1) accept(reference_->check(rig().tensors.back(), card().stream), row);
    if (const auto error = reference_->approximation_error())
      row.counters[walker ? "skip_error" : "quantisation_error"] = *error;
    if (walker) row.counters["skipped_share"] = skipped_share(rig().workspaces.front(), card().stream);
    if (const int64_t needle = measured_case().needle; needle > 0) {
      row.counters["needle_retrieved"] = first.needle_retrieved(needle - 1, card().stream) ? 1 : 0;
    }
  }

  int64_t capture() override {
    // From the floor and not from a trial, so that every run and every backend of a case has the same number.
    const auto [bytes, flops] = work();
    const double floor_seconds =
        std::max(bytes / kNominalCeilings.read_bytes_per_second, flops / kNominalCeilings.flops_per_second);
    int64_t calls = std::clamp<int64_t>(std::llround(kSampleSeconds / floor_seconds), 1, kMostCalls);
    if (measured_case().timing == Pacing::lone) {
      calls = 1;
      event_seconds_ = card().timer.empty_seconds(measured_case().cache, card().stream);
    }
    if (measured_case().cache == Cache::cold) {
      const int64_t copy_bytes =
          is_combine() ? rig().call->workspace().total_bytes() : rig().tensors.front().bytes();
      calls = std::min(calls, 1 + free_bytes() / 2 / copy_bytes);
      for (int64_t copy = 1; copy < calls; ++copy) is_combine() ? prepare_workspace() : add_tensors();
    }
    load_tensors();
    graph_ = backend().capture(card().stream, [this, calls] {
      for (int64_t call = 0; call < calls; ++call) run(call);
    });
    poison_outputs();
    workspaces().front().poison_scratch(card().stream);
    return calls;
  }

  double sample() override {
    return card().timer.seconds(graph_, measured_case().cache, card().stream) - event_seconds_;
  }
  void replay_untimed() override { graph_.enqueue(); }

  void add_rates(Row& row) const override {
    Fixture::add_rates(row);
    for (const auto& [name, value] : rigs().front().call->counters()) row.counters[name] = value;
    if (measured_case().inputs == Inputs::sparse) row.notes.emplace_back("the sparse inputs are synthetic");
    if (measured_case().problem.fp8_inputs) note_fp8(row);
    if (measured_case().problem.skip == 0) return;
    row.notes.emplace_back("the rates count skipped tiles as if they were computed");
    row.ceiling.reset();
  }

  [[nodiscard]] Work work() const override {
    if (!is_combine()) return Fixture::work();
    // It reads the partials, scales and adds each, and writes the output.
    const auto partial_bytes = static_cast<double>(rigs().front().call->workspace().total_bytes());
    const auto output_bytes = static_cast<double>(rigs().front().tensors.front().output().bytes());
    return {partial_bytes + output_bytes, 2 * partial_bytes / sizeof(float)};
  }

 private:
  LayerRig& rig() { return mutable_rigs().front(); }
  [[nodiscard]] bool is_combine() const { return measured_case().op == Op::combine; }

  void note_fp8(Row& row) const {
    if (const auto& ceilings = card().fp8_ceilings) {
      const auto [bytes, flops] = work();
      row.ceiling = share_of(*ceilings, bytes, flops, row.timing->seconds);
      row.notes.push_back(
          fmt::format("the compute ceiling in FP8 is {:.0f} TFLOP/s", ceilings->flops_per_second / 1e12));
    }
    const Fp8Convention convention = rigs().front().call->fp8_convention();
    const std::string& name = measured_case().backend;
    if (convention.per_tensor_scales) row.notes.push_back(name + " was given one scale for each tensor");
    if (convention.fp8_output)
      row.notes.push_back(name + " writes an FP8 output, which is widened to bf16 outside the timing");
  }

  void add_tensors() {
    const int64_t needle = measured_case().needle;
    const Seeding seeding{
        .seed = kSeed,
        .pattern = measured_case().inputs == Inputs::sparse ? Pattern::sparse : Pattern::random,
        .needle = needle > 0 ? std::optional(needle - 1) : std::nullopt,
        .fp8 = rig().call->fp8_convention()};
    rig().tensors.emplace_back(*rig().tables, seeding, card().stream);
  }

  void run(std::size_t call) {
    const LayerRig& layer = rig();
    layer.call->run(layer.tensors[call % layer.tensors.size()].view(),
                    layer.workspaces[call % layer.workspaces.size()], card().stream);
  }

  std::optional<Reference> reference_;
  Repeatable graph_;
  uint64_t seeded_digest_ = 0;
  double event_seconds_ = 0;  ///< Taken off a lone call, of which it would be a large part.
};

}  // namespace

std::unique_ptr<Fixture> make_call_fixture(Card& card, Backend& backend, const Case& c) {
  return std::make_unique<CallFixture>(card, backend, c);
}

}  // namespace headroom
