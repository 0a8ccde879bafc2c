#pragma once

#include <vector>

#include "kernels/plan/arithmetic.hpp"

namespace headroom {

enum class DType { bf16, fp16 };
enum class Attention { self, cross };
enum class Mask { causal, full };
enum class Layout { paged, packed, contiguous };
enum class Reduce { automatic, streaming, shared, counter };
enum class Path { automatic, hopper, portable, unfused };

/// Decode has `q_len` queries for every beam; prefill has at most that many for every request.
enum class Phase { decode, prefill };

enum class Values {
  own,
  latent,  ///< The values are the first channels of the keys, and are not stored again.
};

inline constexpr int64_t kElementBytes = 2;  ///< Of either DType.

/// How the cache stores a value.
struct KvFormat {
  enum class Kind {
    plain,  ///< In the problem's data type.
    fp8,    ///< E4M3, with one scale for K and one for V.
    kvarn,  ///< See kv/kvarn_layout.hpp.
  };

  Kind kind = Kind::plain;
  int k_bits = 0;  ///< These two are KVarN's.
  int v_bits = 0;

  [[nodiscard]] constexpr bool quantised() const { return kind != Kind::plain; }
  bool operator==(const KvFormat&) const = default;
};

struct Heads {
  int64_t q = 0;
  int64_t kv = 0;
  int64_t size = 0;

  [[nodiscard]] constexpr int64_t group() const { return q / kv; }
  bool operator==(const Heads&) const = default;
};

/// How the product of a query and a key becomes a score. Kernels take this as it is: see
/// device/score_options.cuh.
struct Scores {
  float scale = 0;    ///< 0 is one over the square root of the key size.
  float softcap = 0;  ///< A score s becomes softcap * tanh(s / softcap), before the mask. 0 is none.
  /// Whether each query head has a logit of its own, which joins the softmax's denominator and has no value.
  bool sinks = false;

  bool operator==(const Scores&) const = default;
};

/// Requests that are alike, and next to each other in the batch.
struct RequestRun {
  int64_t count = 1;
  int64_t new_tokens = 1;
  int64_t tokens = 1;  ///< The new ones and the cached ones together.

  bool operator==(const RequestRun&) const = default;
};

/// The one description of an attention call. Planners, backends, the reference and the counts of bytes and
/// FLOPs all read it. Released programs initialise it by position, so a new member goes at the end, with a
/// default that changes nothing.
///
/// It holds sizes alone. Lengths are upper bounds: a plan stays valid while the lengths on the
/// device grow towards them, so one captured graph serves many decode steps.
struct Problem {
  Heads heads;
  DType dtype = DType::bf16;
  int64_t batch = 1;
  int64_t context = 0;           ///< Keys of the longest request, the new tokens included.
  std::vector<int32_t> lengths;  ///< Keys of each request, which may be 0. Empty when all have `context`.
  bool lengths_vary = false;     ///< Whether those on the device really are ever shorter.
  int64_t q_len = 1;             ///< New tokens of a sequence; a shorter sequence is new throughout.
  int64_t beams = 1;
  int64_t generated = 0;  ///< How many of a sequence's last tokens are its beam's own; at most half count.
  int64_t window = 0;     ///< How many keys a query sees, its own included. 0 is all of them.
  Attention attention = Attention::self;
  Mask mask = Mask::causal;  ///< Cross-attention is never causal, whatever this says.
  int64_t skip = 0;          ///< Skip-softmax's scale factor. 0 is exact attention.
  KvFormat kv;
  Layout layout = Layout::paged;
  int64_t page_tokens = 64;
  Reduce reduce = Reduce::automatic;
  Path path = Path::automatic;
  int64_t value_channels = 0;  ///< Of a head. 0 is as many as its keys have, `heads.size`.
  Values values = Values::own;
  Scores scores;
  /// For a batch whose requests each have their own number of new tokens. `context` and `q_len` are then the
  /// largest of each, and `lengths` is empty.
  std::vector<RequestRun> requests;
  int64_t chunked = 0;  ///< A query sees only the keys of its own chunk of this many tokens. 0 is one chunk.
  /// A paged cache reuses a sequence's old pages, and holds at least this many of its last tokens. 0 keeps
  /// all.
  int64_t kept_tokens = 0;
  bool lse = false;       ///< Whether the call also writes the log-sum-exp of each row's scores.
  int64_t top_k = 0;      ///< Each query attends to a list of this many entries. 0 is every key.
  int64_t top_block = 1;  ///< The tokens in one entry of that list.
  /// Every request starts with the same tokens, this many, which are all cached. In a paged cache the
  /// requests share the pages that those fill.
  int64_t prefix = 0;
  /// Whether Q, K and V are E4M3, each with one scale for every request and KV head. `dtype` is then the
  /// output's type alone. Only prefill has this.
  bool fp8_inputs = false;

  bool operator==(const Problem&) const = default;

  [[nodiscard]] int64_t key_size() const { return heads.size; }
  [[nodiscard]] int64_t value_size() const { return value_channels > 0 ? value_channels : heads.size; }
  /// The channels of V that the cache stores for a token, and those from one token's V to the next's.
  [[nodiscard]] int64_t stored_value_size() const { return values == Values::own ? value_size() : 0; }
  [[nodiscard]] int64_t value_pitch() const { return values == Values::own ? value_size() : key_size(); }
  /// The bytes of one channel of Q, and of K and V where `kv` is plain.
  [[nodiscard]] int64_t input_bytes() const { return fp8_inputs ? 1 : kElementBytes; }
  /// What the product of a query and a key is multiplied by.
  [[nodiscard]] double scale() const;

  [[nodiscard]] int64_t length(int64_t request) const;
  [[nodiscard]] int64_t sequences() const { return batch * beams; }
  [[nodiscard]] bool causal() const { return attention == Attention::self && mask == Mask::causal; }

  /// Whether a request's beams have tokens of their own, and so an indirection table.
  [[nodiscard]] bool has_beam_tokens() const { return beams > 1 && attention == Attention::self; }
  /// Of a sequence of `tokens`: how many are a beam's own, and how many are queries.
  [[nodiscard]] int64_t own_tokens(int64_t tokens) const;
  [[nodiscard]] int64_t query_tokens(int64_t tokens) const;
  /// How many of `tokens` keys lie inside the window and the chunk of at least one query.
  [[nodiscard]] int64_t visible_tokens(int64_t tokens) const { return visible_tokens(tokens, q_len); }
  [[nodiscard]] int64_t visible_tokens(int64_t tokens, int64_t new_tokens) const;
  /// The most that `visible_tokens` is at any length up to `context`.
  [[nodiscard]] int64_t most_visible_tokens() const;
  /// The same, or the tokens in a list of keys if those are fewer.
  [[nodiscard]] int64_t most_attended_tokens() const;

  /// The pages that the prefix fills.
  [[nodiscard]] int64_t prefix_pages() const { return layout == Layout::paged ? prefix / page_tokens : 0; }

  /// Calls `visit(RequestRun)` for the whole batch, in order. Equal requests make one run however many they
  /// are.
  template <typename Visit>
  void for_each_run(Visit visit) const {
    if (requests.empty() && lengths.empty()) visit(RequestRun{batch, query_tokens(context), context});
    for (const int32_t tokens : lengths) visit(RequestRun{1, query_tokens(tokens), tokens});
    for (const RequestRun& run : requests) visit(run);
  }

  /// The sum of `count(length)` over the requests, checked for overflow.
  template <typename Count>
  [[nodiscard]] int64_t sum_over_requests(Count count) const {
    int64_t sum = 0;
    for_each_run([&](const RequestRun& run) {
      sum = checked_sum({sum, checked_product({run.count, count(run.tokens)})});
    });
    return sum;
  }
};

/// Throws InputError for a problem that makes no sense on any GPU: a zero batch, heads that don't divide, a
/// size that overflows. A sensible problem that no kernel serves is a Refusal from its planner instead.
void validate(const Problem& problem);

/// `problem` with these requests, and the batch, context and q_len that follow from them.
Problem with_requests(Problem problem, std::vector<RequestRun> requests);

const char* to_string(DType dtype);

/// What turns a dot product into an exponent of 2: log2(e) times the scale.
float log2_score_scale(int64_t head_size, const Scores& scores = {});

}  // namespace headroom
