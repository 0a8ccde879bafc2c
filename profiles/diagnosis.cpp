#include "profiles/diagnosis.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

/// Registers go to warps in units of 256, and a block's warps are counted as if they filled all four of an
/// SM's partitions evenly.
int64_t block_registers(int64_t threads, int64_t registers_per_thread) {
  const int64_t warps = round_up<int64_t>(ceil_div<int64_t>(threads, kWarpThreads), 4);
  return warps * round_up<int64_t>(registers_per_thread * kWarpThreads, 256);
}

int64_t smallest(const Dim3& dim) { return std::min({dim.x, dim.y, dim.z}); }

std::string spelled(const Dim3& dim) {
  return fmt::format("{} x {} x {}", with_commas(dim.x), with_commas(dim.y), with_commas(dim.z));
}

}  // namespace

const char* to_string(Limit limit) {
  constexpr std::array kNames{"shared_memory", "grid", "block", "registers"};
  return kNames.at(static_cast<std::size_t>(limit));
}

Diagnosis diagnose(std::string_view kernel, const LaunchShape& shape, const GpuLimits& gpu,
                   const KernelFacts& facts) {
  const Dim3& grid = shape.grid;
  const Dim3& block = shape.block;
  // Each dimension is clamped first, so that a wild block cannot overflow the product.
  const auto clamped = [](int64_t extent) { return std::min<int64_t>(extent, 1 << 20); };
  const int64_t threads = clamped(block.x) * clamped(block.y) * clamped(block.z);

  Diagnosis result;
  const char* limit_name = shape.opted_in ? "the limit with opt-in" : "the limit without opt-in";
  result.shared_limit_bytes = shape.opted_in ? gpu.shared_opt_in_bytes : kDefaultSharedBytes;
  if (facts.dynamic_limit_bytes) {
    limit_name = "the limit that it opted in to";
    result.shared_limit_bytes = shape.static_shared_bytes + *facts.dynamic_limit_bytes;
  }

  Margins& margins = result.margins;
  margins.shared_bytes = result.shared_limit_bytes - shape.shared_bytes();
  margins.grid_blocks = std::min({kMaxGridX - grid.x, kMaxGridYZ - grid.y, kMaxGridYZ - grid.z});
  margins.block_threads = block.z > kMaxBlockZ ? kMaxBlockZ - block.z : kMaxBlockThreads - threads;
  if (facts.registers)
    margins.block_registers = kMaxBlockRegisters - block_registers(threads, *facts.registers);

  const auto broken = [&](Limit limit, const std::string& request) {
    result.broken_limit = limit;
    result.reason = fmt::format("{} asks for {}", kernel, request);
  };
  if (smallest(grid) < 1) {
    broken(Limit::grid, fmt::format("an empty grid of {}; each dimension must be at least 1", spelled(grid)));
  } else if (margins.grid_blocks < 0) {
    broken(Limit::grid, fmt::format("a grid of {}; the limit is {}", spelled(grid),
                                    spelled({kMaxGridX, kMaxGridYZ, kMaxGridYZ})));
  } else if (smallest(block) < 1 || margins.block_threads < 0) {
    broken(Limit::block, fmt::format("a block of {}; it must have 1 to {} threads, at most {} along z",
                                     spelled(block), with_commas(kMaxBlockThreads), kMaxBlockZ));
  } else if (margins.shared_bytes < 0) {
    broken(Limit::shared_memory,
           fmt::format("{} B of shared memory; {} is {} B", with_commas(shape.shared_bytes()), limit_name,
                       with_commas(result.shared_limit_bytes)));
  } else if (margins.block_registers.value_or(0) < 0) {
    broken(Limit::registers, fmt::format("{} registers a block; the limit is {}",
                                         with_commas(kMaxBlockRegisters - *margins.block_registers),
                                         with_commas(kMaxBlockRegisters)));
  }
  return result;
}

}  // namespace headroom
