#include "kernels/plan/mixed_policy.hpp"

#include <algorithm>
#include <cmath>

namespace headroom {
namespace {

// What one SM of an H100 does while the others do the other half. Only their ratio matters.
constexpr double kSmFlopsPerSecond = 4.6e12;
constexpr double kSmBytesPerSecond = 52e9;
/// This part of the SMs is enough to saturate the memory.
constexpr double kSaturatingPart = 0.44;
/// With so few claims for each cluster, a cluster that has one less is idle for much of the time.
constexpr int kFewRounds = 4;

/// With less to read for each place, one wave of decode's blocks is soonest done.
constexpr double kFewBytesPerPlace = 1.2e6;
constexpr double kShortPart = 0.35;

}  // namespace

int prefill_clusters(const MixedWork& work, int claims, int clusters) {
  if (claims == 0) return 0;
  const double prefill_seconds = work.prefill_flops / kSmFlopsPerSecond;
  const double decode_seconds = work.decode_bytes / kSmBytesPerSecond;
  const double decode_part = std::min(decode_seconds / (decode_seconds + prefill_seconds), kSaturatingPart);
  const int kept = clusters - static_cast<int>(decode_part * clusters);
  const int rounds = ceil_div(claims, kept);
  return rounds <= kFewRounds && decode_part == kSaturatingPart ? ceil_div(claims, rounds)
                                                                : std::min(kept, claims);
}

/// Beside prefill there are more blocks than places. The GPU hands them to whichever SMs are free, and so to
/// prefill's too once that has ended. The long shares all start early, and the short ones follow.
OpenShares decode_shares(double decode_bytes, bool is_beside_prefill, int sm_count) {
  const int places = 2 * sm_count;
  if (!is_beside_prefill || decode_bytes < kFewBytesPerPlace * places) return {places};
  return {ceil_div(3 * places, 4), 3 * places / 2, kShortPart};
}

}  // namespace headroom
