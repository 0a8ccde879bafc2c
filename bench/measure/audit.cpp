#include "bench/measure/audit.hpp"

#include <algorithm>
#include <chrono>
#include <mutex>
#include <set>
#include <thread>

#include <fmt/core.h>

#include "analysis/collect.hpp"
#include "analysis/text/quantity.hpp"
#include "profiles/cupti/hooks.hpp"
#include "profiles/kernel_name.hpp"
#include "profiles/other_tools.hpp"

namespace headroom {
namespace {

using namespace std::chrono_literals;

constexpr auto kGateHeld = 2ms;  ///< Long enough for a kernel that does not wait for the stream to start.
constexpr auto kThreadPatience =
    10ms;  ///< For a kernel that another thread launches after the call has returned.
constexpr uint64_t kTimestampSlackNs = 2000;

constexpr uint64_t kFirstFreshSeed = 1'000'000;
constexpr int kFreshRounds = 8;
constexpr double kFreshSlowdown = 1.5;
constexpr double kFreshSlackSeconds = 5e-6;

[[noreturn]] void reject(const std::string& reason) { throw CaseEnded(Status::wrong_result, reason); }

/// Keeps each kernel that runs, with its times.
class Witness final : private CudaObserver {
 public:
  struct Kernel {
    std::string name;
    uint64_t start_ns;
    uint64_t end_ns;
  };

  /// The kernels that ran on any stream since the last call, in the order of their starts.
  std::vector<Kernel> take() {
    check(cudaDeviceSynchronize(), "running the kernels");
    std::this_thread::sleep_for(kThreadPatience);
    check(cudaDeviceSynchronize(), "running the kernels");
    CuptiHooks::flush();
    const std::lock_guard lock(mutex_);
    std::ranges::sort(kernels_, {}, &Kernel::start_ns);
    return std::exchange(kernels_, {});
  }

  /// While this is set, what the calling thread launches is left out.
  void excuse_this_thread(bool is_excused) {
    const std::lock_guard lock(mutex_);
    excused_thread_ = is_excused ? std::this_thread::get_id() : std::thread::id();
  }

 private:
  void on_event(const Event& event) override {
    const std::lock_guard lock(mutex_);
    if (const auto* call = std::get_if<LaunchCall>(&event)) {
      if (std::this_thread::get_id() == excused_thread_) excused_calls_.insert(call->correlation);
    } else if (const auto* run = std::get_if<KernelRun>(&event)) {
      if (!excused_calls_.contains(run->correlation))
        kernels_.push_back({kernel_name(std::string(run->symbol)), run->start_ns, run->end_ns});
    }
  }

  std::mutex mutex_;
  std::thread::id excused_thread_;
  std::set<uint32_t> excused_calls_;
  std::vector<Kernel> kernels_;
  CuptiHooks hooks_{*this};
};

/// The calls are enqueued between two gates, so whatever is ordered within the stream runs between those.
void audit_eager_calls(Card& card, const Fixture& fixture, Witness& witness) {
  const Gate gate;
  gate.hold(card.stream, [&] {
    fixture.enqueue_calls();
    std::this_thread::sleep_for(kGateHeld);
    gate.hold(card.stream, [] {});
  });
  std::vector<Witness::Kernel> kernels = witness.take();
  const auto gates = std::stable_partition(kernels.begin(), kernels.end(),
                                           [](const auto& kernel) { return kernel.name != Gate::kKernel; });
  if (kernels.end() - gates != 2) throw CuptiUnavailable("CUPTI lost some records");
  for (const Witness::Kernel& kernel : std::span(kernels.begin(), gates)) {
    if (kernel.start_ns + kTimestampSlackNs < gates[0].end_ns ||
        kernel.end_ns > gates[1].start_ns + kTimestampSlackNs) {
      reject(fmt::format(
          "the backend left {} on another stream or thread, where the timer would miss it; work on "
          "another stream must wait for the given one, and be waited for by it",
          kernel.name));
    }
  }
}

/// Only the calls themselves are held to the graph: PyTorch launches kernels of its own to begin a capture.
void audit_captured_calls(Card& card, const Fixture& fixture, Witness& witness) {
  Repeatable graph;
  witness.excuse_this_thread(true);
  try {
    graph = fixture.backend().capture(card.stream, [&] {
      witness.excuse_this_thread(false);
      fixture.enqueue_calls();
      witness.excuse_this_thread(true);
    });
  } catch (const CudaError& error) {
    if (error.code() == cudaErrorMemoryAllocation) throw;
    reject(fmt::format("the backend's call cannot be captured in a graph: {}", error.what()));
  }
  if (graph.launch == Launch::eager) return;
  for (const Witness::Kernel& kernel : witness.take())
    reject(fmt::format("{} escaped graph capture: it ran while the call was captured, and would not be timed",
                       kernel.name));
  graph.enqueue();
  for (const Witness::Kernel& kernel : witness.take())
    reject(fmt::format("another thread launched {} beside the graph, where the timer would miss it",
                       kernel.name));
}

std::vector<uint64_t> input_digests(const Fixture& fixture, cudaStream_t stream) {
  return collect(fixture.rigs(),
                 [&](const LayerRig& rig) { return rig.tensors.front().input_digest(stream); });
}

void reseed_all(const Fixture& fixture, uint64_t& seed, cudaStream_t stream) {
  fixture.for_each_tensors([&](auto&, auto& tensors) { tensors.reseed(++seed, stream); });
  fixture.load_tensors();
}

}  // namespace

void audit_streams(Card& card, const Fixture& fixture) {
  if (const auto tool = other_tool()) throw CuptiUnavailable(*tool + " holds CUPTI");
  check(cudaDeviceSynchronize(), "running the kernels");
  Witness witness;
  audit_eager_calls(card, fixture, witness);
  audit_captured_calls(card, fixture, witness);
}

void audit_fresh_inputs(Card& card, const Fixture& fixture) {
  const Repeatable graph = fixture.backend().capture(card.stream, [&] { fixture.enqueue_calls(); });
  check(cudaDeviceSynchronize(), "running the kernels");
  const auto replay_seconds = [&] { return card.timer.seconds(graph, Cache::cold, card.stream); };
  uint64_t seed = kFirstFreshSeed;

  reseed_all(fixture, seed, card.stream);
  const std::vector<uint64_t> digests = input_digests(fixture, card.stream);
  graph.enqueue();
  fixture.unload_tensors();
  if (input_digests(fixture, card.stream) != digests) reject(kChangedInputs);
  for (const LayerRig& rig : fixture.rigs()) {
    const SeededTensors& tensors = rig.tensors.back();
    if (const auto failure = Reference(tensors, card.stream).check(tensors, card.stream).failure)
      reject(fmt::format(
          "the backend keeps something from an earlier call: with new values at the same addresses, {}",
          *failure));
  }

  // A backend that recognises its inputs gives the right output for new ones, but only then does the work.
  // The same values are written again before the second sample, so that both follow the same work. On a
  // shared GPU that decides whether a sample is interrupted.
  for (int round = 1;; ++round) {
    uint64_t same_seed = seed;
    reseed_all(fixture, seed, card.stream);
    const double fresh = replay_seconds();
    reseed_all(fixture, same_seed, card.stream);
    const double repeated = replay_seconds();
    if (fresh < kFreshSlowdown * repeated + kFreshSlackSeconds) return;
    if (round == kFreshRounds) {
      reject(
          fmt::format("the backend keeps something from an earlier call: it takes {} on new values, and {} "
                      "on the same ones again",
                      readable_seconds(fresh), readable_seconds(repeated)));
    }
  }
}

}  // namespace headroom
