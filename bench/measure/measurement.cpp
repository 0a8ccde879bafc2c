#include "bench/measure/measurement.hpp"

#include <algorithm>
#include <chrono>
#include <exception>
#include <thread>

#include "analysis/statistics/median.hpp"
#include "bench/measure/tpot/serving_fixture.hpp"
#include "bench/planning/planned_row.hpp"
#include "bench/planning/sampling.hpp"
#include "profiles/cupti/recorder.hpp"
#include "profiles/nvtx_range.hpp"

namespace headroom {
namespace {

constexpr int kPowerPolls = 25;
constexpr std::chrono::milliseconds kPowerPollInterval{20};
constexpr double kRestPerSample = 2;
constexpr double kLongestRestedSeconds = 0.02;

double wall_seconds(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void seed(Card& card, Fixture& fixture, Row& row) {
  const NvtxRange range("seed");
  try {
    fixture.seed_inputs();
  } catch (const CudaError& error) {
    if (error.code() != cudaErrorMemoryAllocation) throw;
    throw CaseEnded(Status::skipped, std::string("the inputs alone do not fit: ") + error.what());
  }
  card.stream.synchronize();

  row.other_memory_bytes = fixture.workload().tensor_bytes();
  row.fallbacks = 0;
  for (const auto& [warning, layers] : fixture.fallbacks()) {
    *row.fallbacks += layers;
    row.notes.push_back(warning);
  }
  for (const Region& region : fixture.layout().regions())
    row.workspace.push_back({region.name, region.bytes});
}

void record(const Profile& profile, const Fixture& fixture, Row& row) {
  int64_t guard_bytes = 0;
  for (const GuardedWorkspace& workspace : fixture.workspaces()) guard_bytes += workspace.guard_bytes();
  row.workspace_peak_bytes = profile.peak_bytes - guard_bytes;
  row.other_memory_bytes["guards"] = guard_bytes;
  if (profile.dropped_records == 0) {
    row.launches = profile.launches;
  } else {
    row.notes.push_back("launches not recorded: CUPTI dropped " + std::to_string(profile.dropped_records) +
                        " records");
  }
}

/// The only stretch with the hooks on. It holds the workspace's allocation and one run,
/// and nothing of the harness.
void profile(Card& card, Fixture& fixture, Row& row) {
  const NvtxRange range("profile");
  std::optional<Recorder> recorder;
  try {
    if (!card.hooks_wanted) throw CuptiUnavailable("--no-cupti was given");
    recorder.emplace();
  } catch (const CuptiUnavailable& reason) {
    row.notes.push_back(std::string("profile not recorded: ") + reason.what());
  }

  std::exception_ptr failure;
  try {
    fixture.prepare_workspace();
    card.stream.synchronize();
    if (recorder) recorder->forget_launches();
    fixture.run_once(row);
  } catch (...) {
    failure = std::current_exception();  // A failed run's profile is the one that matters most.
  }
  const cudaError_t ran = cudaStreamSynchronize(card.stream);
  if (recorder) record(recorder->profile(card.gpu), fixture, row);
  if (failure) std::rethrow_exception(failure);
  check(ran, "running the kernels");
  if (launch_failures(row) > 0)
    throw CaseEnded(Status::launch_failed, "a launch was refused, and the backend ignored it");
}

void check_first_run(Card& card, Fixture& fixture, const Case& c, Row& row) {
  const NvtxRange range("check");
  fixture.verify(row);
  auto use = row.workspace.begin();
  const GuardedWorkspace& workspace = fixture.workspaces().front();
  for (const Region& region : workspace.view().layout.regions()) {
    if (region.contents == Contents::scratch)
      use->written_bytes = workspace.written_bytes(region, card.stream);
    ++use;
  }
  if (c.backend != kBuiltInBackend) return;
  if (const auto mismatch = plan_mismatch(c, card.gpu, card.defects, row))
    throw CaseEnded(Status::plan_mismatch, *mismatch);
}

/// A card at its power limit lowers its clock for some hundreds of milliseconds,
/// which the next case would pay for.
void wait_for_power(const Nvml& nvml) {
  for (int polls = 0; polls < kPowerPolls && nvml.is_power_capped(); ++polls)
    std::this_thread::sleep_for(kPowerPollInterval);
}

Timing time(Card& card, Fixture& fixture, const Case& c, const SampleLoop& loop) {
  // Tensor cores that never pause reach that limit part of the way through the samples, so FMHA rests between
  // them. A sample that reaches it alone is left to settle there.
  double busy_seconds = 0;
  const auto sample = [&] {
    double seconds = 0;
    busy_seconds += wall_seconds([&] { seconds = fixture.sample(); });
    if (c.op == Op::fmha && seconds < kLongestRestedSeconds)
      std::this_thread::sleep_for(std::chrono::duration<double>(kRestPerSample * seconds));
    return seconds;
  };

  Timing timing;
  int64_t count = 0;
  {
    const NvtxRange range("pilot");
    timing.calls_per_sample = fixture.capture();
    wait_for_power(card.nvml);
    sample();
    std::vector<double> pilot(kPilotSamples);
    const double cost = wall_seconds([&] { std::generate(pilot.begin(), pilot.end(), sample); });
    count = std::max(samples_wanted(pilot, cost / kPilotSamples), fixture.fewest_samples());
  }

  const NvtxRange range("time");
  const auto calls = static_cast<double>(timing.calls_per_sample);
  busy_seconds = 0;
  loop(count, [&] { return timing.samples.emplace_back(sample() / calls); });
  timing.sm_clock_mhz = card.nvml.sm_clock_mhz();
  timing.throttle_reasons = card.nvml.throttle_reasons();
  timing.seconds = median(timing.samples);
  timing.cpu_seconds = busy_seconds / static_cast<double>(count) / calls;
  return timing;
}

std::unique_ptr<Fixture> make_fixture(Card& card, Backend& backend, const Case& c) {
  if (c.serves()) return std::make_unique<ServingFixture>(card, backend, c);
  if (c.op == Op::tpot) return std::make_unique<TpotFixture>(card, backend, c);
  return make_call_fixture(card, backend, c);
}

void run_phases(Card& card, Backend& backend, const Case& c, const SampleLoop& loop, Row& row) {
  const auto fixture = make_fixture(card, backend, c);
  if (fixture->workload().groups.front().problem.layout != c.layout.value_or(default_layout(c))) {
    row.notes.push_back(c.backend + " was given K and V in its own best layout");
  }
  seed(card, *fixture, row);
  profile(card, *fixture, row);
  check_first_run(card, *fixture, c, row);
  Timing timing = time(card, *fixture, c, loop);
  const NvtxRange range("recheck");
  fixture->verify(row);
  row.timing = std::move(timing);
  fixture->add_rates(row);
  row.phase.clear();
}

/// The driver says only "invalid argument". The profile's diagnosis says which limit,
/// or failing that the plan's.
std::string explain_refusal(const Card& card, const Case& c, const Row& row, std::string fallback) {
  const bool use_plan = !row.launches && c.backend == kBuiltInBackend;
  const auto launches = use_plan ? planned_row(c, card.gpu, card.defects).launches : row.launches;
  for (const LaunchRecord& launch : launches.value_or(std::vector<LaunchRecord>{})) {
    if (launch.diagnosis.broken_limit) return launch.diagnosis.reason;
  }
  return fallback;
}

}  // namespace

Row measure(Card& card, Backend& backend, const Case& c, const SampleLoop& loop) {
  Row row{.name = name_of(c), .params = params_of(c)};
  const NvtxRange range(row.name);
  const auto end = [&](Status status, const std::exception& error) {
    row.status = status;
    row.message =
        status == Status::launch_failed ? explain_refusal(card, c, row, error.what()) : error.what();
    mention_phase(c, row);
  };
  try {
    run_phases(card, backend, c, loop, row);
  } catch (const CaseEnded& ended) {
    end(ended.status(), ended);
  } catch (const WorkspaceError& error) {
    end(Status::workspace_too_small, error);
  } catch (const LaunchError& error) {
    end(context_is_poisoned() ? Status::crashed : Status::launch_failed, error);
  } catch (const CudaError& error) {
    end(error.code() == cudaErrorMemoryAllocation ? Status::out_of_memory : Status::crashed, error);
  }
  return row;
}

bool context_is_poisoned() { return cudaDeviceSynchronize() != cudaSuccess; }

}  // namespace headroom
