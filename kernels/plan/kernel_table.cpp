#include "kernels/plan/kernel_table.hpp"

#include <set>
#include <vector>

#include <fmt/core.h>

namespace headroom {

std::string DecodeConfig::name(DType dtype) const {
  if (kind == DecodeKind::fp8) return fmt::format("decode_fp8<{}, {}>", head_size, tile_rows);
  if (kind == DecodeKind::brief) return fmt::format("decode_brief<{}, {}>", to_string(dtype), head_size);
  if (kind == DecodeKind::hopper) return fmt::format("decode_hopper<{}, {}>", to_string(dtype), head_size);
  if (kind == DecodeKind::narrow) return fmt::format("decode_narrow<{}, {}>", to_string(dtype), head_size);
  if (kind == DecodeKind::skip) return fmt::format("decode_skip<{}, {}>", to_string(dtype), head_size);
  if (kind == DecodeKind::listed) return fmt::format("sparse_split<{}, {}>", to_string(dtype), head_size);
  if (kind == DecodeKind::latent) return fmt::format("latent_portable<{}>", to_string(dtype));
  if (kind == DecodeKind::latent_listed) return fmt::format("latent_portable_sparse<{}>", to_string(dtype));
  if (kind == DecodeKind::latent_hopper) return fmt::format("latent_hopper<{}>", to_string(dtype));
  if (kind == DecodeKind::kvarn) return fmt::format("decode_kvarn<{}, {}>", head_size, tile_rows);
  return fmt::format("decode_split<{}, {}, {}>", to_string(dtype), head_size, tile_rows);
}

std::string FmhaConfig::name(DType dtype, bool skips) const {
  if (fp8) return fmt::format("fmha_hopper_fp8<{}>", head_size);
  return fmt::format("fmha_{}{}<{}, {}>", path == Path::hopper ? "hopper" : "portable", skips ? "_skip" : "",
                     to_string(dtype), head_size);
}

std::span<const FmhaEntry> fmha_table() {
  static const std::vector<FmhaEntry> table = [] {
    std::vector<FmhaEntry> entries;
    for (const FmhaConfig& config : kFmhaKernels) {
      for (const DType dtype : kDTypes) {
        for (const Mask mask : {Mask::causal, Mask::full}) entries.push_back({config, dtype, mask});
      }
    }
    return entries;
  }();
  return table;
}

std::optional<std::string> missing_kernel(const Step& step) {
  static const std::set<std::string> names = [] {
    std::set<std::string> all;
    for (const std::string_view name :
         {kCombineStreaming, kCombineShared, kCombineCounter, kUnfusedPad, kUnfusedMask, kUnfusedSoftmax,
          kUnfusedUnpad, kKvAppend, kKvAdvance, kMixedGather, kMixedScatter, kIndexAppend, kIndexScores,
          kIndexSelect, kFmhaTranspose}) {
      all.emplace(name);
    }
    for (const DType dtype : kDTypes) {
      for (const DecodeConfig& config : kDecodeKernels) all.insert(config.name(dtype));
      for (const FmhaConfig& config : kFmhaKernels)
        all.insert({config.name(dtype, false), config.name(dtype, config.can_skip())});
    }
    for (const FmhaConfig& config : kFp8FmhaKernels) all.insert(config.name(DType::bf16, false));
    return all;
  }();
  if (step.library || names.contains(step.kernel)) return std::nullopt;
  return fmt::format("the plan calls for {}, and dispatch finds no such kernel", step.kernel);
}

}  // namespace headroom
