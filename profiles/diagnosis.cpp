#include "profiles/diagnosis.hpp"

#include <algorithm>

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

struct Breach {
  Limit limit;
  std::string request;
};

/// The limits that depend on how the kernel was compiled or launched, and not on the GPU alone.
std::optional<Breach> own_breach(const LaunchShape& shape, const GpuLimits& gpu, const KernelFacts& facts) {
  const Dim3& grid = shape.grid;
  if (const auto most = facts.max_block_threads; most && shape.block.volume() > *most) {
    return Breach{Limit::block,
                  fmt::format("a block of {} threads; the kernel allows {}, by its __launch_bounds__",
                              with_commas(shape.block.volume()), with_commas(*most))};
  }
  if (const auto& cluster = facts.cluster; cluster && smallest(*cluster) > 0) {
    const int64_t most = facts.max_cluster_blocks;
    if (std::max({cluster->x, cluster->y, cluster->z}) > most || cluster->volume() > most) {
      return Breach{Limit::cluster,
                    fmt::format("a cluster of {} blocks; the limit for this kernel is {} blocks",
                                spelled(*cluster), most)};
    }
    if (grid.x % cluster->x != 0 || grid.y % cluster->y != 0 || grid.z % cluster->z != 0) {
      return Breach{Limit::cluster, fmt::format("a grid of {}; it must be a multiple of its cluster, {}",
                                                spelled(grid), spelled(*cluster))};
    }
  }
  if (const auto most = facts.resident_blocks; most && grid.volume() > *most) {
    return Breach{Limit::cooperative,
                  fmt::format("a cooperative grid of {} blocks; the limit is the {} that {} SMs hold at once",
                              with_commas(grid.volume()), with_commas(*most), gpu.sm_count)};
  }
  return std::nullopt;
}

}  // namespace

const char* to_string(Limit limit) { return kLimitNames.at(static_cast<std::size_t>(limit)).data(); }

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
  if (facts.lacks_image) {
    result.broken_limit = Limit::kernel_image;
    result.reason =
        fmt::format("{0} has no code that this GPU can run; compile it for sm_{1}", kernel, gpu.sm);
  } else if (smallest(grid) < 1) {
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
  } else if (const auto breach = own_breach(shape, gpu, facts)) {
    broken(breach->limit, breach->request);
    if (breach->limit == Limit::block) margins.block_threads = *facts.max_block_threads - threads;
  }
  return result;
}

}  // namespace headroom
