#include "bench/python/native/descriptions.hpp"

#include <nanobind/stl/string.h>

#include "analysis/text/names.hpp"
#include "kernels/plan/tensor_sizes.hpp"

namespace headroom {
namespace {

constexpr std::array<std::string_view, 3> kPythonLayouts{"paged", "packed", "dense"};

/// Calls `visit(key, member)` for each member that Python sees as a plain number.
void for_each_number(auto& p, auto visit) requires requires { p.heads; }
{
  visit("q_heads", p.heads.q);
  visit("kv_heads", p.heads.kv);
  visit("key_size", p.heads.size);
  visit("batch", p.batch);
  visit("beams", p.beams);
  visit("context", p.context);
  visit("q_len", p.q_len);
  visit("window", p.window);
  visit("page_tokens", p.page_tokens);
  visit("lengths_vary", p.lengths_vary);
  visit("softcap", p.scores.softcap);
  visit("sinks", p.scores.sinks);
  visit("chunked", p.chunked);
  visit("lse", p.lse);
  visit("top_k", p.top_k);
  visit("top_block", p.top_block);
}

void for_each_number(auto& t, auto visit) requires requires { t.q_token_stride; }
{
  visit("q", t.q);
  visit("out", t.out);
  visit("k", t.kv.k);
  visit("v", t.kv.v);
  visit("q_token_stride", t.q_token_stride);
  visit("page_stride", t.kv.page_stride);
  visit("head_stride", t.kv.head_stride);
  visit("token_stride", t.kv.token_stride);
  visit("page_tokens", t.kv.page_tokens);
  visit("pages_per_sequence", t.kv.pages_per_sequence);
  visit("lengths", t.kv.lengths);
  visit("first_query", t.first_query);
  visit("first_token", t.kv.first_token);
  visit("page_table", t.kv.page_table);
  visit("sinks", t.sinks);
  visit("lse", t.lse);
  visit("lists", t.lists);
}

nb::dict numbers_of(const auto& described) {
  nb::dict numbers;
  for_each_number(described, [&]<typename T>(const char* key, const T& value) {
    if constexpr (std::is_pointer_v<T>) {
      numbers[key] = reinterpret_cast<uintptr_t>(value);
    } else {
      numbers[key] = value;
    }
  });
  return numbers;
}

template <typename Described>
Described from_numbers(const nb::dict& numbers) {
  Described described;
  for_each_number(described, [&]<typename T>(const char* key, T& value) {
    if (!numbers.contains(key)) return;
    if constexpr (std::is_pointer_v<T>) {
      value = reinterpret_cast<T>(nb::cast<uintptr_t>(numbers[key]));
    } else {
      value = nb::cast<T>(numbers[key]);
    }
  });
  return described;
}

}  // namespace

Layout layout_named(const std::string& name) {
  return static_cast<Layout>(require_name("layout", name, kPythonLayouts));
}

nb::dict describe(Op op, const Problem& problem) {
  nb::dict description = numbers_of(problem);
  description["op"] = to_string(op);
  description["dtype"] = to_string(problem.dtype);
  description["layout"] = std::string(kPythonLayouts.at(static_cast<std::size_t>(problem.layout)));
  description["value_size"] = problem.value_size();
  description["latent"] = problem.values == Values::latent;
  description["fp8_entry_bytes"] = problem.kv.quantised() ? stored_bytes(problem, 1) : 0;
  description["causal"] = problem.causal();
  description["ragged"] = !problem.lengths.empty() || !problem.requests.empty();
  description["scale"] = problem.scale();
  description["queries"] = query_count(problem, phase_of(op));
  description["slots"] = cache_rows(problem) / problem.heads.kv;
  return description;
}

nb::dict describe(const AttentionTensors& tensors) { return numbers_of(tensors); }

Problem problem_from(const nb::dict& description) {
  auto problem = from_numbers<Problem>(description);
  problem.dtype =
      nb::cast<std::string>(description["dtype"]) == to_string(DType::bf16) ? DType::bf16 : DType::fp16;
  problem.layout = layout_named(nb::cast<std::string>(description["layout"]));
  problem.mask = nb::cast<bool>(description["causal"]) ? Mask::causal : Mask::full;
  problem.value_channels = nb::cast<int64_t>(description["value_size"]);
  problem.scores.scale = nb::cast<float>(description["scale"]);
  return problem;
}

AttentionTensors tensors_from(const nb::dict& description) {
  return from_numbers<AttentionTensors>(description);
}

}  // namespace headroom
