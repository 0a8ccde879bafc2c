#include "analysis/result/profile_row.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "analysis/text/names.hpp"
#include "analysis/text/short_names.hpp"

namespace headroom {
namespace {

constexpr std::size_t kKernelNameWidth = 100;
constexpr std::string_view kOutOfMemory = "cudaErrorMemoryAllocation";

/// Most programs call the runtime, so where its name for a call is not the driver's, both are given.
std::string familiar_name(const std::string& call) {
  if (call.starts_with("cuGraphInstantiate")) return fmt::format("instantiating a graph ({})", call);
  const std::map<std::string_view, std::string_view> runtime_names{
      {"cuMemAlloc", "cudaMalloc"},
      {"cuMemAllocAsync", "cudaMallocAsync"},
      {"cuMemFree", "cudaFree"},
      {"cuMemHostAlloc", "cudaHostAlloc"},
      {"cuMemAllocHost", "cudaMallocHost"},
      {"cuCtxSynchronize", "cudaDeviceSynchronize"}};
  const auto known = runtime_names.find(call);
  return known != runtime_names.end() ? fmt::format("{} ({})", known->second, call) : call;
}

}  // namespace

void add_profile(const Profile& profile, Row& row) {
  row.launches = profile.launches;
  row.workspace_peak_bytes = profile.peak_bytes;
  row.failed_allocations = profile.failed_allocations;
  row.failed_calls = profile.failed_calls;
  if (!profile.held) return;
  // Managed memory is allocated without being held, so the measured peak can be the lower one.
  row.held_peak_bytes = std::max(profile.held->bytes, profile.peak_bytes);
  row.driver_peak_bytes = *row.held_peak_bytes - profile.peak_bytes;
  if (row.driver_peak_bytes > 0) row.driver_cause = profile.held->likely_cause();
}

std::optional<std::string> first_refusal(const Row& row) {
  if (!row.launches) return std::nullopt;
  const auto launch = std::ranges::find_if(*row.launches, &LaunchRecord::failed);
  if (launch == row.launches->end()) return std::nullopt;
  if (launch->diagnosis.broken_limit) return launch->diagnosis.reason;
  return fmt::format(
      "{} was refused with {}{}", launch->kernel, launch->error,
      launch->error == kOutOfMemory ? ": there is no room for its thread stacks or its code" : "");
}

std::string describe(const Fault& fault) {
  const std::vector<std::string> names = short_names(fault.last_kernels, kKernelNameWidth);
  return fmt::format("the GPU faulted with {}{}{}", fault.error,
                     names.empty() ? "" : "; the last launches before it, oldest first: ", joined(names));
}

bool ran_out_of_memory(const FailedCalls& calls) { return calls.error == kOutOfMemory; }

std::string describe(const FailedCalls& calls) {
  const std::string name = familiar_name(calls.call);
  if (ran_out_of_memory(calls)) return name + " ran out of memory";
  if (calls.error == "cudaErrorStreamCaptureUnsupported")
    return name + " was refused during a stream capture";
  return fmt::format("{} failed with {}", name, calls.error);
}

}  // namespace headroom
