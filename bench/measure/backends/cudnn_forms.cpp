#include "bench/measure/backends/cudnn_forms.hpp"

namespace headroom {

std::vector<CudnnForm> cudnn_forms(const Problem& problem) {
  const int64_t q_heads = problem.heads.q;
  const int64_t kv_heads = problem.heads.kv;
  const int64_t queries = problem.q_len * problem.beams;
  const int64_t keys = problem.visible_tokens(problem.context);
  const bool needs_mask =
      problem.causal() && problem.q_len > 1;  // One new token sees every key that is left.
  const CudnnForm grouped{.q_dims = {problem.batch, q_heads, queries},
                          .q_strides = {queries * q_heads, 1, q_heads},
                          .kv_dims = {problem.batch, kv_heads, keys},
                          .kv_strides = {kv_heads * problem.context, problem.context, 1},
                          .first_key = problem.context - keys,
                          .causal = needs_mask,
                          .window = needs_mask && problem.window < keys ? problem.window : 0};
  if (problem.fp8_inputs) {
    std::vector forms{grouped, grouped};
    forms.back().writes_maxima = true;
    for (CudnnForm& form : forms) form.has_one_engine = problem.key_size() > 128;
    return forms;
  }
  const int64_t group = problem.heads.group();
  if (queries > 1 || group == 1 || problem.scores.sinks) return {grouped};

  // With one new token, a group's query heads can pass for that many tokens of one head, unless each has a
  // sink.
  CudnnForm as_tokens = grouped;
  as_tokens.q_dims = {problem.batch, kv_heads, group};
  as_tokens.q_strides = {q_heads, group, 1};
  return {grouped, as_tokens};
}

}  // namespace headroom
