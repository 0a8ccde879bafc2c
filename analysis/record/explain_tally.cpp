#include "analysis/record/explain_tally.hpp"

#include <cmath>

#include <fmt/core.h>

#include "analysis/collect.hpp"
#include "analysis/record/attention.hpp"
#include "analysis/result/metrics.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

void explain_failures(const Tally& tally, const StackTable& stacks, Row& row) {
  for (const auto& [bytes, site] : tally.failures)
    row.explanation.failures[bytes] = {stacks[site.stack], site.shortage};
  if (const auto& fault = tally.log.rest.fault) row.explanation.fault_stack = stacks[fault->stack];
}

/// A row in which no attention is recognised may still have some, so it gets no count of fallbacks.
void explain_attention(const Tally& tally, const StackTable& stacks, Row& row) {
  std::vector<AttentionUse>& uses = row.explanation.attention;
  uses = fused_attention_in(*row.launches);
  if (tally.unfused_calls > 0)
    uses.push_back({std::string(kUnfusedPath), tally.unfused_calls, stacks[tally.unfused_stack]});
  if (!uses.empty()) row.fallbacks = tally.unfused_calls;
}

}  // namespace

void explain_run(const Tallies& tallies, Row& row) {
  const Tally& run = tallies.run;
  explain_failures(run, tallies.stacks, row);
  explain_attention(run, tallies.stacks, row);
  for (std::size_t i = 0; i < run.log.largest_at_peak.size(); ++i) {
    row.workspace.push_back({.name = fmt::format("allocation {}", i + 1),
                             .bytes = run.log.largest_at_peak[i],
                             .stack = tallies.stacks[run.log.stacks_at_peak.at(i)]});
  }
  const MemoryUse& memory = tallies.largest.memory;
  row.explanation.peak_owners = owners_of(memory.holdings_at_peak(), tallies.stacks);
  row.explanation.timeline = tallies.largest.timeline;
  row.explanation.tensor_trace = tallies.largest.tensor_trace;
  row.explanation.site_peaks = site_peaks_of(memory.stack_peaks(), tallies.stacks);
  if (const auto& peaks = memory.tensor_peaks()) {
    metric("tensor_peak_bytes").set(row, static_cast<double>(peaks->tensor_bytes));
    metric("reserved_peak_bytes").set(row, static_cast<double>(peaks->reserved_bytes));
    metric("occupied_peak_bytes").set(row, static_cast<double>(peaks->occupied_bytes));
  }
  if (const auto& held = run.log.rest.held)
    metric("context_bytes").set(row, static_cast<double>((*held)[MemoryCause::context]));
  if (tallies.jax_pool_bytes > 0) {
    row.explanation.pool = "JAX";
    row.notes.push_back(
        fmt::format("{} of the peak is a pool that JAX took, and not what its arrays need (--no-cache turns "
                    "the pool off)",
                    readable_bytes(std::min(tallies.jax_pool_bytes, run.log.rest.peak_bytes))));
  }
  append(row.notes, tallies.blind_spots);
}

void explain_range(const Tally& tally, const Tallies& tallies, Row& row) {
  explain_failures(tally, tallies.stacks, row);
  explain_attention(tally, tallies.stacks, row);
  if (tallies.has_tensors) metric("tensor_peak_bytes").set(row, static_cast<double>(tally.tensor_peak_bytes));
  // Memory that grows inside a pool cannot be seen.
  if (tally.growth && (tally.growth->bytes_per_visit > 0 || tallies.jax_pool_bytes == 0)) {
    metric("growth_bytes_per_visit").set(row, std::ceil(tally.growth->bytes_per_visit));
    row.explanation.growth_stack = tallies.stacks[tally.growth->stack];
  }
  if (!tallies.has_every_kernel) return;  // A kernel whose record is lost would count as idle time.
  row.explanation.idle = tally.idle.summary(tally.visits);
  if (const auto& idle = row.explanation.idle) {
    const double share = std::reduce(idle->shares.begin(), idle->shares.end());
    metric("gpu_idle_share").set(row, std::round(share * 1e6) / 1e6);
  }
}

}  // namespace headroom
