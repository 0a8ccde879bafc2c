#pragma once

// A serving batch, in which each request has its own number of new tokens. docs/kernels.md has the design
// note.
//
// A request with few new tokens is a *decoder*, and goes to the decode kernel. Each decoder has a *slot* in a
// small batch of its own, which one kernel gathers and another scatters. The other requests go to FMHA, by a
// work list.
//
//     gather -> shared prefix -> FMHA on some SMs   -> combine -> scatter
//                                decode on the rest

#include "kernels/plan/decode_plan.hpp"
#include "kernels/plan/fmha_plan.hpp"

namespace headroom {

/// The most that a plan's launches and workspace can serve.
struct BatchBounds {
  int64_t decoders = 0;
  int64_t decode_tokens = 1;   ///< A request with no more new tokens than this is a decoder.
  int64_t decode_context = 0;  ///< Of one decoder,
  int64_t decode_keys = 0;     ///< and of all of them together.
  int64_t prefills = 0;
  int64_t prefill_tokens = 0;  ///< The new tokens of all of those together.
};

struct DecoderSlot {
  int request = 0;
  int first_query = 0;
  int new_tokens = 0;  ///< 0 in a slot that is not in use.
};

/// The pass of all the decoders' queries over the shared prefix. It is FMHA with a KV head's whole group as
/// rows, in which each *split* of the prefix is a request.
struct PrefixPass {
  FmhaPlan fmha;
  int splits = 0;
  int split_pages = 0;
  std::vector<int32_t> tables;  ///< The splits' first queries and then their lengths.
};

struct MixedPlan : Plan {
  Problem shape;  ///< What every batch must have in common: all but the requests.
  BatchBounds bounds;
  int sm_count = 0;
  std::optional<FmhaPlan> prefill;
  std::optional<DecodePlan> decode;
  std::optional<PrefixPass> prefix;
  std::vector<DecoderSlot> slots;

  [[nodiscard]] int64_t skipped_pages() const { return prefix ? shape.prefix_pages() : 0; }
  /// The width of the slots' page table.
  [[nodiscard]] int64_t slot_pages() const;
};

namespace mixed {
inline constexpr const char* kSlots = "decoder_slots";
inline constexpr const char* kLengths = "decoder_lengths";
inline constexpr const char* kPages = "decoder_pages";
inline constexpr const char* kQueries = "decoder_q";
inline constexpr const char* kOutput = "decoder_output";
inline constexpr const char* kLogSums = "decoder_lse";
inline constexpr const char* kPrefixTables = "prefix_tables";
inline constexpr const char* kPrefixPages = "prefix_pages";
inline constexpr const char* kPrefixQueries = "prefix_q";
inline constexpr const char* kPrefixOutput = "prefix_output";
inline constexpr const char* kPrefixLogSums = "prefix_lse";
}  // namespace mixed

/// The tightest bounds that hold the problem's batch.
BatchBounds bounds_of(const Problem& problem);

/// For the problem's own batch, whose requests may be given in any form. It must have passed `validate`.
Planned<MixedPlan> plan_mixed(const Problem& problem, const GpuLimits& gpu);
Planned<MixedPlan> plan_mixed(const Problem& problem, const GpuLimits& gpu, const BatchBounds& bounds);

/// Gives a plan another batch. Only its tables change, so after `prepare_mixed` a graph that was captured for
/// any earlier batch serves this one. Throws InputError if the batch is past the plan's bounds.
void schedule_batch(MixedPlan& plan, const std::vector<RequestRun>& requests);

}  // namespace headroom
