#include "bench/measure/measurement.hpp"

#include "analysis/collect.hpp"
#include "bench/measure/audit.hpp"
#include "bench/measure/profiler.hpp"
#include "bench/measure/tpot/serving_fixture.hpp"
#include "bench/planning/planned_row.hpp"
#include "kernels/plan/tensor_sizes.hpp"
#include "profiles/nvtx_range.hpp"

namespace headroom {
namespace {

void seed(Card& card, Fixture& fixture, Row& row) {
  const NvtxRange range("seed");
  try {
    fixture.seed_inputs();
  } catch (const CudaError& error) {
    if (error.code() != cudaErrorMemoryAllocation) throw;
    row.inputs_too_large = true;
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

/// Another author's backend does not say when it falls back to unfused attention, but its workspace shows it.
void note_unfused_workspace(const Fixture& fixture, Row& row) {
  const Workload& workload = fixture.workload();
  const int64_t score_bytes = score_matrix_bytes(workload.groups.front().problem);
  if (workload.op != Op::fmha || score_bytes < workload.total_tensor_bytes() ||
      row.workspace_peak_bytes < score_bytes)
    return;
  row.fallbacks = 1;
  row.notes.insert(row.notes.begin(),
                   "it falls back to unfused attention: its workspace holds the whole score matrix, which "
                   "grows with the square of the context");
}

/// The built-in backend needs no audit: its launches are compared with its plan, one by one.
void audit_first_run(Card& card, const Fixture& fixture, const Profiler& profiler, Row& row) {
  const NvtxRange range("audit");
  try {
    if (!profiler.obstacle().empty()) throw CuptiUnavailable(profiler.obstacle());
    audit_streams(card, fixture);
  } catch (const CuptiUnavailable& reason) {
    row.notes.push_back(std::string("work on other streams or threads was not looked for: ") + reason.what());
  }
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

std::unique_ptr<Fixture> make_fixture(Card& card, Backend& backend, const Case& c) {
  if (c.serves()) return std::make_unique<ServingFixture>(card, backend, c);
  if (c.op == Op::tpot) return std::make_unique<TpotFixture>(card, backend, c);
  return make_call_fixture(card, backend, c);
}

void run_phases(Card& card, Fixture& fixture, const Case& c, Profiler& profiler, const SampleLoop& loop,
                Row& row) {
  if (fixture.workload().groups.front().problem.layout != c.layout.value_or(default_layout(c)))
    row.notes.push_back(c.backend + " was given K and V in its own best layout");
  append(row.notes, fixture.workload().notes);
  const bool is_audited = c.backend != kBuiltInBackend;
  seed(card, fixture, row);
  profiler.profile(fixture, row);
  if (is_audited) note_unfused_workspace(fixture, row);
  if (is_audited) audit_first_run(card, fixture, profiler, row);
  check_first_run(card, fixture, c, row);
  Timing timing = time_case(card, fixture, c, loop, row.notes);
  const NvtxRange range("recheck");
  fixture.verify(row);
  if (is_audited) audit_fresh_inputs(card, fixture);
  row.timing = std::move(timing);
  fixture.add_rates(row);
  row.phase.reset();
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
  Profiler profiler(card, c);
  std::unique_ptr<Fixture> fixture;
  try {
    profiler.watch_memory([&] { fixture = make_fixture(card, backend, c); });
    run_phases(card, *fixture, c, profiler, loop, row);
  } catch (const RefusedOnHost& refusal) {
    if (!row.launches) row.launches.emplace();
    row.launches->push_back(refusal.launch);
    end(refusal.status(), refusal);
  } catch (const CaseEnded& ended) {
    end(ended.status() == Status::failed && context_is_poisoned() ? Status::crashed : ended.status(), ended);
  } catch (const WorkspaceError& error) {
    end(Status::workspace_too_small, error);
  } catch (const LaunchError& error) {
    end(context_is_poisoned() ? Status::crashed : Status::launch_failed, error);
  } catch (const CudaError& error) {
    end(error.code() == cudaErrorMemoryAllocation ? Status::out_of_memory : Status::crashed, error);
  }
  append(row.notes, backend.notes());
  if (fixture) profiler.watch_memory([&] { fixture.reset(); });
  return row;
}

bool context_is_poisoned() { return cudaDeviceSynchronize() != cudaSuccess; }

}  // namespace headroom
