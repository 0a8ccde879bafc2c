#pragma once

// Whatever a problem asks for beyond plain attention over equal lengths is a feature. Each kernel and each
// backend declares the features that it has, so one that has never heard of a new feature is never given it.

#include <algorithm>
#include <array>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "kernels/plan/plan.hpp"
#include "kernels/plan/problem.hpp"

namespace headroom {

/// The plug-in interface numbers them alike, so a new one goes at the end.
enum class Feature {
  window,
  ragged,
  growing,
  cached_tokens,
  beams,
  cross_beams,
  fp8_cache,
  kvarn_cache,
  skip,
  kernel_choice,
  scale,
  value_size,
  latent,
  mixed,
  softcap,
  sinks,
  chunked,
  lse,
  sparse,
  empty,
  fp8_inputs,
};

struct FeatureInfo {
  std::string_view name;  ///< As a backend declares it and a refusal names it.
  std::string_view meaning;
  bool (*is_needed)(const Problem&);
};

/// In the order of the enumerators.
inline constexpr auto kFeatures = std::to_array<FeatureInfo>({
    {"window", "a sliding window", [](const Problem& p) { return p.window > 0; }},
    {"ragged", "requests of different lengths", [](const Problem& p) { return !p.lengths.empty(); }},
    {"growing", "lengths that change on the device between calls",
     [](const Problem& p) { return p.lengths_vary; }},
    {"cached_tokens", "a causal mask over several new tokens that follow cached ones",
     [](const Problem& p) { return p.causal() && p.q_len > 1 && p.q_len < p.context; }},
    {"beams", "beams with tokens of their own", [](const Problem& p) { return p.has_beam_tokens(); }},
    {"cross_beams", "beams that share one cache",
     [](const Problem& p) { return p.beams > 1 && !p.has_beam_tokens(); }},
    {"fp8_cache", "an FP8 cache", [](const Problem& p) { return p.kv.kind == KvFormat::Kind::fp8; }},
    {"kvarn_cache", "a KVarN cache", [](const Problem& p) { return p.kv.kind == KvFormat::Kind::kvarn; }},
    {"skip", "skip-softmax", [](const Problem& p) { return p.skip > 0; }},
    {"kernel_choice", "a choice among Headroom's own kernels, by reduce or path",
     [](const Problem& p) { return p.reduce != Reduce::automatic || p.path != Path::automatic; }},
    {"scale", "a model's own scale on the scores", [](const Problem& p) { return p.scores.scale > 0; }},
    {"value_size", "values of another size than the keys",
     [](const Problem& p) { return p.value_size() != p.key_size(); }},
    {"latent", "values that are the first channels of the keys",
     [](const Problem& p) { return p.values == Values::latent; }},
    {"mixed", "requests that each have their own number of new tokens",
     [](const Problem& p) { return !p.requests.empty(); }},
    {"softcap", "a soft cap on the scores", [](const Problem& p) { return p.scores.softcap > 0; }},
    {"sinks", "a learned logit for each head in the softmax",
     [](const Problem& p) { return p.scores.sinks; }},
    {"chunked", "attention within chunks", [](const Problem& p) { return p.chunked > 0; }},
    {"lse", "the log-sum-exp as a second output", [](const Problem& p) { return p.lse; }},
    {"sparse", "a list of keys for each query", [](const Problem& p) { return p.top_k > 0; }},
    {"empty", "requests with no tokens",
     [](const Problem& p) {
       return std::find(p.lengths.begin(), p.lengths.end(), 0) != p.lengths.end() ||
              std::any_of(p.requests.begin(), p.requests.end(),
                          [](auto& run) { return run.new_tokens == 0; });
     }},
    {"fp8_inputs", "queries, keys and values in FP8", [](const Problem& p) { return p.fp8_inputs; }},
});

/// A set of features.
struct Features {
  uint64_t bits = 0;

  constexpr Features() = default;
  constexpr Features(std::initializer_list<Feature> features) {
    for (const Feature feature : features) add(feature);
  }

  static constexpr Features all() { return from_bits((uint64_t{1} << kFeatures.size()) - 1); }
  static constexpr Features from_bits(uint64_t bits) {
    Features features;
    features.bits = bits;
    return features;
  }

  constexpr void add(Feature feature) { bits |= uint64_t{1} << static_cast<int>(feature); }
  [[nodiscard]] constexpr bool has(Feature feature) const {
    return (bits >> static_cast<int>(feature) & 1) != 0;
  }
  friend constexpr Features operator|(Features a, Features b) { return from_bits(a.bits | b.bits); }
};

Features features_of(const Problem& problem);

/// The refusal of `who`, if the problem needs a feature that is not among those `supported`.
std::optional<Refusal> missing_features(std::string_view who, Features supported, const Problem& problem);

}  // namespace headroom
