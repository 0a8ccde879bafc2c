#pragma once

#include <cstdint>

namespace headroom {

/// Where keys and values are. All pointers are to device memory.
///
/// A *row* is one head of one token, and strides count rows. K and V are numbered alike, even where their
/// rows differ in size. Token t of a head is at row
///
///     page * page_stride + head * head_stride + (t % page_tokens) * token_stride
///
///   paged       page = page_table[sequence * pages_per_sequence + t / page_tokens]
///   contiguous  no table: a sequence is one page, and page_tokens is its capacity
///   packed      no table: page = first_token[sequence], and page_stride = token_stride
///
/// With beams in self-attention, sequence = request * beams + beam. The prompt is read from beam 0; generated
/// token i is read from the beam that beam_sources[sequence * beam_sources_stride + i] names.
struct KvCache {
  void* k = nullptr;
  void* v = nullptr;
  std::int64_t page_stride = 0;
  std::int64_t head_stride = 0;
  int token_stride = 0;
  int page_tokens = 0;
  int pages_per_sequence = 0;
  const int* page_table = nullptr;
  const int* first_token = nullptr;
  int* lengths = nullptr;  ///< Of each request, its new tokens included.
  const int* prompt_lengths = nullptr;
  const int* beam_sources = nullptr;
  int beam_sources_stride = 0;

  // FP8: a value is its code times its tensor's scale.
  float k_scale = 1;
  float v_scale = 1;
  // KVarN: `k` and `v` hold the records, and these the tokens that stay in 16 bits. See kvarn_layout.hpp.
  void* unpacked_k = nullptr;
  void* unpacked_v = nullptr;

  /// Whether a slot of a sequence's own cache holds a token. Each request has `beams` such sequences.
  [[nodiscard]] constexpr bool holds(int sequence, int beams, int token) const {
    return token < lengths[sequence / beams] &&
           (sequence % beams == 0 || token >= prompt_lengths[sequence / beams]);
  }
  /// Where the table names a sequence's `index`th page. Null past the end of its row.
  [[nodiscard]] constexpr const int* page_entry(int sequence, int index) const {
    if (index < 0 || index >= pages_per_sequence) return nullptr;
    return page_table + static_cast<std::int64_t>(sequence) * pages_per_sequence + index;
  }
  /// The page that holds a token. This is the one load of an address, so a kernel can issue it early.
  [[nodiscard]] constexpr int page_of(int sequence, int token) const {
    if (page_table != nullptr) {
      return page_table[static_cast<std::int64_t>(sequence) * pages_per_sequence + token / page_tokens];
    }
    return first_token != nullptr ? first_token[sequence] : sequence;
  }
  /// The same for a packed group of a KVarN cache, whose first group has no page.
  [[nodiscard]] constexpr int page_of_group(int sequence, int group) const {
    const std::int64_t index = static_cast<std::int64_t>(sequence) * pages_per_sequence + group - 1;
    return page_table != nullptr ? page_table[index] : static_cast<int>(index);
  }
  [[nodiscard]] constexpr std::int64_t row_in_page(int head, int token) const {
    return head * head_stride + std::int64_t{token % page_tokens} * token_stride;
  }
  [[nodiscard]] constexpr std::int64_t row_of(int sequence, int head, int token) const {
    return page_of(sequence, token) * page_stride + row_in_page(head, token);
  }
};

/// The last of `requests` whose first query is not past `query`, which passes over the empty ones.
constexpr int request_of_query(const int* first_query, int requests, int query) {
  int request = 0;
  for (int end = requests; end - request > 1;) {
    const int middle = (request + end) / 2;
    (first_query[middle] <= query ? request : end) = middle;
  }
  return request;
}

/// The tensors of one attention call.
///
/// Rows of `q` have the key size, and rows of `out` the value size.
///
///   decode  q and out are [batch][beams][q_len][q_heads][head_size].
///   fmha    out is [queries][q_heads][head_size], and q the same with q_token_stride rows a token, which
///           lets it sit in a packed QKV tensor. Request r's queries start at first_query[r].
struct AttentionTensors {
  const void* q = nullptr;
  void* out = nullptr;
  std::int64_t q_token_stride = 0;
  const int* first_query = nullptr;
  KvCache kv;
  const float* sinks = nullptr;  ///< [q_heads], if the problem has sinks.
  /// If the problem asks for it, one for each row of `out`: the natural logarithm of the softmax's
  /// denominator, the sink included. It is minus infinity for a row that sees nothing.
  float* lse = nullptr;
  const int* lists = nullptr;  ///< [queries][kv_heads][top_k] in sparse attention. See plan/key_lists.hpp.
  /// With FP8 inputs, `q`, `kv.k` and `kv.v` hold E4M3 codes of one byte a channel, in rows that are numbered
  /// as 16-bit ones are. A value is its code times its scale, which must be over 0. Each of these is
  /// [batch][kv_heads].
  const float* q_scales = nullptr;
  const float* k_scales = nullptr;
  const float* v_scales = nullptr;
};

}  // namespace headroom
