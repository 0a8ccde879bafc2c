#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "analysis/result/result.hpp"
#include "bench/cases/model.hpp"
#include "bench/cases/step_scheduler.hpp"
#include "kernels/plan/problem.hpp"

namespace headroom {

enum class Op { decode, combine, fmha, tpot, mixed };
inline constexpr std::array<std::string_view, 5> kOpNames{"decode", "combine", "fmha", "tpot", "mixed"};
inline const char* to_string(Op op) { return kOpNames.at(static_cast<std::size_t>(op)).data(); }

/// In prefill and in a mixed batch, each request has its own number of queries.
inline Phase phase_of(Op op) { return op == Op::fmha || op == Op::mixed ? Phase::prefill : Phase::decode; }

enum class Lengths {
  equal,
  ragged,
  gaps,  ///< As `ragged`, but every third request has no tokens.
};

enum class Inputs { random, sparse };
enum class Scope { kernels, block, model };
enum class Prompt { prefilled, filled };
enum class Launch { graph, eager };
enum class Cache { cold, warm };

/// How the timed calls follow each other: the `timing` axis.
enum class Pacing {
  chained,    ///< Back to back, so a call may start while the one before it drains.
  lone,       ///< One call on an idle card.
  sustained,  ///< Chained and with no rests, so that the card settles at its power limit.
};

inline constexpr int64_t kMostChunkTokens = 8192;
inline constexpr int64_t kDefaultContext = 4096;
inline constexpr const char* kBuiltInBackend = "headroom";

/// An attention call, and how to measure it.
struct Case {
  Op op = Op::decode;
  Model model;
  /// The call as the axes give it. `to_problem` adds what comes from the model, and the three members below.
  Problem problem{.context = kDefaultContext};
  /// Their defaults depend on other axes.
  std::optional<int64_t> generated;  ///< 64, and at most half the context.
  std::optional<int64_t> q_len;      ///< The context for `fmha`, otherwise 1.
  std::optional<Layout> layout;      ///< Packed for `fmha`, otherwise paged.
  /// What flags have changed in the model's own description of its layers.
  std::vector<std::function<void(Problem&)>> overrides;
  std::optional<LayerKind> layer;  ///< The kind that sees the most.
  int64_t tp = 1;                  ///< The ranks of tensor parallelism, of which the case is one.
  Lengths lengths = Lengths::equal;
  Inputs inputs = Inputs::random;
  Scope scope = Scope::kernels;
  Prompt prompt = Prompt::prefilled;
  int64_t chunk = kMostChunkTokens;
  Launch launch = Launch::graph;
  int64_t needle = 0;  ///< For `decode`: which token, counted from 1, holds a planted key. 0 plants none.
  std::string backend = kBuiltInBackend;
  std::string
      backend_file;  ///< A plug-in's or a Python file's, as it was given. Empty for a built-in backend.
  bool if_installed = false;  ///< The backend came from `all`, so the case is left out where that is missing.
  Cache cache = Cache::cold;
  Pacing timing = Pacing::chained;
  /// For `mixed`, in place of the requests: the case then stands for every step of this trace.
  std::shared_ptr<const RequestTrace> trace;
  int64_t token_budget = kMostChunkTokens;
  int64_t max_requests = 256;

  [[nodiscard]] Phase phase() const { return phase_of(op); }
  /// Whether it is `tpot` with more than attention's kernels:
  /// a prompt of `context` tokens, and `generated` more.
  [[nodiscard]] bool serves() const { return op == Op::tpot && scope != Scope::kernels; }
};

/// What the optional axes are when they are not given.
int64_t default_context(const Case& c);
int64_t default_batch(const Case& c);
int64_t default_generated(const Case& c);
int64_t default_q_len(const Case& c);
Layout default_layout(const Case& c);

/// The group of the model's layers that `decode`, `combine` or `fmha` makes one call of.
const LayerGroup& chosen_layers(const Case& c);

/// Whether a case runs this group of its model's layers. `tpot` runs every group that decodes.
bool runs_layers(const Case& c, const LayerGroup& group);

/// The steps of a case that has a trace. The case must outlive them.
StepScheduler steps_of(const Case& c);

/// One of those steps, as an ordinary `mixed` case.
Case step_of(Case c, std::vector<RequestRun> batch);

/// Throws InputError for a case that makes no sense on any GPU.
void validate(const Case& c);

/// The attention call that a case stands for, with defaults filled in and ragged lengths drawn.
Problem to_problem(const Case& c);

/// The same requests and storage as `problem`, in another of the case's groups of layers.
Problem in_layers(Problem problem, const LayerGroup& group, const Case& c);

/// "decode/model:llama-3.1-8b/context:8192/batch:1/beams:1", then each other axis that is not at its default.
std::string name_of(const Case& c);

/// Every axis with its value, defaults too.
Params params_of(const Case& c);

}  // namespace headroom
