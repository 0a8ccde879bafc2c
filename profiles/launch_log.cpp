#include "profiles/launch_log.hpp"

#include <algorithm>

#include "profiles/kernel_name.hpp"

namespace headroom {

LaunchLog::Totals& LaunchLog::totals(std::string_view symbol, const LaunchShape& shape,
                                     std::string_view error) {
  const auto found = totals_.find(std::tuple(shape, symbol, error));
  return found != totals_.end() ? found->second : totals_[{shape, std::string(symbol), std::string(error)}];
}

void LaunchLog::add(const KernelRun& run) {
  Totals& sum = totals(run.symbol, run.shape, {});
  ++sum.count;
  sum.gpu_ns += run.end_ns - run.start_ns;
  sum.first_start_ns = std::min(sum.first_start_ns, run.start_ns);
  sum.facts.registers = run.registers;
  sum.cooperative |= run.cooperative;
  sum.cluster_blocks = std::max(sum.cluster_blocks, run.cluster_blocks);
}

void LaunchLog::add(const RefusedLaunch& refusal) {
  Totals& sum = totals(refusal.symbol, refusal.shape, refusal.error);
  if (sum.count++ == 0) sum.stack = refusal.stack;
  sum.facts = refusal.facts;
}

void LaunchLog::add(const RefusedTensorMap& refusal) {
  Totals& sum = totals(refusal.name, {}, refusal.error);
  if (sum.count++ > 0) return;
  sum.tensor_map = refusal.request;
  sum.stack = refusal.stack;
}

std::vector<LaunchRecord> LaunchLog::records(const GpuLimits& gpu, const StackTable& stacks) const {
  std::multimap<uint64_t, LaunchRecord> by_start;
  for (const auto& [key, sum] : totals_) {
    const auto& [shape, symbol, error] = key;
    LaunchRecord record{.kernel = kernel_name(symbol),
                        .count = sum.count,
                        .shape = shape,
                        .error = error,
                        .registers = sum.facts.registers,
                        .cooperative = sum.cooperative,
                        .cluster_blocks = sum.cluster_blocks,
                        .stack = stacks[sum.stack]};
    if (error.empty()) record.gpu_seconds = static_cast<double>(sum.gpu_ns) * 1e-9;
    record.diagnosis = diagnose(record.kernel, shape, gpu, sum.facts);
    if (sum.tensor_map) {
      record.diagnosis.broken_limit = Limit::tensor_map;
      record.diagnosis.reason = explain_refusal(*sum.tensor_map);
    }
    by_start.emplace(sum.first_start_ns, std::move(record));
  }
  std::vector<LaunchRecord> records;
  records.reserve(by_start.size());
  for (auto& [start, record] : by_start) records.push_back(std::move(record));
  return records;
}

}  // namespace headroom
