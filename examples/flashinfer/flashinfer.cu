// FlashInfer's paged decode as a Headroom plug-in. docs/plugins.md says how to build it.
//
// It is what BatchDecodeWithPagedKVCacheWrapper runs with use_tensor_cores on its FlashAttention-2 backend:
// the paged prefill kernel with a group's heads as its rows, under FlashInfer's own split-KV plan and
// dependent launch.

#include <cmath>
#include <memory>
#include <string>
#include <vector>

#include <flashinfer/attention/default_prefill_params.cuh>
#include <flashinfer/attention/prefill.cuh>
#include <flashinfer/attention/scheduler.cuh>
#include <flashinfer/attention/variants.cuh>
#include <headroom_plugin.h>

namespace {

constexpr int kTileRows = 16;

size_t aligned(size_t bytes) { return (bytes + 255) / 256 * 256; }

/// The workspace is FlashInfer's partials, then its plan, then our page table in its compressed form.
struct State {
  std::vector<int32_t> first_query{0};
  std::vector<int32_t> first_page{0};
  std::vector<int32_t> last_page_tokens;
  size_t partial_bytes = 0;
  size_t plan_bytes = 0;
  flashinfer::PrefillPlanInfo plan;
  bool starts_early = false;

  [[nodiscard]] std::byte* plan_in(void* workspace) const {
    return static_cast<std::byte*>(workspace) + aligned(partial_bytes);
  }
  [[nodiscard]] int32_t* tables_in(void* workspace) const {
    return reinterpret_cast<int32_t*>(plan_in(workspace) + aligned(plan_bytes));
  }
};

void check(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

/// FlashInfer throws, and a plug-in must not.
template <typename Body>
const char* guarded(Body body) {
  static std::string message;
  try {
    body();
    return nullptr;
  } catch (const std::exception& error) {
    return (message = error.what()).c_str();
  }
}

/// Calls `planner` with the arguments that sizing and planning share.
template <typename Planner>
void with_problem(const headroom_problem& p, State& s, cudaStream_t stream, Planner planner) {
  check(planner(
      s.first_query.data(), s.first_page.data(), p.batch, p.batch, p.q_heads, p.kv_heads, p.head_size,
      p.head_size, p.page_tokens, /*enable_cuda_graph=*/false, /*sizeof_dtype_o=*/2, /*window_left=*/-1,
      /*fixed_split_size=*/-1, /*disable_split_kv=*/false, /*num_colocated_ctas=*/0, /*uniform_q_len=*/0,
      /*fixed_uniform_q_len=*/false, stream));
}

const char* plan(const headroom_problem* p, headroom_plan* answer) {
  if (p->op != HEADROOM_DECODE || p->layout != HEADROOM_PAGED || p->q_len > 1 || p->beams > 1 ||
      p->window > 0)
    return "this plug-in decodes one token from a paged cache, with no beams and no window";
  if (p->lengths_vary != 0) return "FlashInfer plans on the host, for lengths that stay as they are";
  if (p->head_size != 64 && p->head_size != 128 && p->head_size != 256)
    return "the head size must be 64, 128 or 256";
  if (p->q_heads / p->kv_heads > kTileRows) return "a group may have at most 16 heads";
  return guarded([&] {
    auto s = std::make_unique<State>();
    for (int request = 0; request < p->batch; ++request) {
      s->first_query.push_back(request + 1);
      s->first_page.push_back(s->first_page.back() + (p->lengths[request] - 1) / p->page_tokens + 1);
      s->last_page_tokens.push_back((p->lengths[request] - 1) % p->page_tokens + 1);
    }
    s->starts_early = flashinfer::GetCudaComputeCapability().first >= 9;
    with_problem(*p, *s, nullptr, [&](auto... problem) {
      return flashinfer::PrefillPlanWorkspaceSize<int32_t>(s->partial_bytes, s->plan_bytes, problem...);
    });
    answer->workspace_bytes = aligned(s->partial_bytes) + aligned(s->plan_bytes) +
                              (3 * size_t(p->batch) + 2 + s->first_page.back()) * sizeof(int32_t);
    answer->state = s.release();
  });
}

const char* prepare(const headroom_problem* p, void* state, const headroom_call* call) {
  return guarded([&] {
    State& s = *static_cast<State*>(state);
    const auto stream = static_cast<cudaStream_t>(call->stream);
    std::vector<std::byte> staging(s.plan_bytes);
    with_problem(*p, s, stream, [&](auto... problem) {
      return flashinfer::PrefillPlan<int32_t>(call->workspace, s.partial_bytes, s.plan_in(call->workspace),
                                              staging.data(), s.plan_bytes, s.plan, problem...);
    });
    if (s.plan.cta_tile_q != kTileRows)
      throw std::runtime_error("FlashInfer planned a tile that is not built here");

    int32_t* next = s.tables_in(call->workspace);
    const auto append = [&](const int32_t* values, size_t count) {
      check(cudaMemcpyAsync(next, values, count * sizeof(int32_t), cudaMemcpyDefault, stream));
      next += count;
    };
    for (const auto* table : {&s.first_query, &s.first_page, &s.last_page_tokens})
      append(table->data(), table->size());
    for (int request = 0; request < p->batch; ++request) {
      append(call->page_table + int64_t{request} * call->pages_per_sequence,
             s.first_page[request + 1] - s.first_page[request]);
    }
    check(cudaStreamSynchronize(stream));
  });
}

template <typename T, int kHeadSize>
void launch(const headroom_problem& p, const State& s, const headroom_call& call) {
  using namespace flashinfer;
  const auto input = [](const void* tensor) { return static_cast<T*>(const_cast<void*>(tensor)); };
  const auto planned = [&](int64_t offset) {
    return reinterpret_cast<int32_t*>(s.plan_in(call.workspace) + offset);
  };
  int32_t* first_query = s.tables_in(call.workspace);
  int32_t* first_page = first_query + p.batch + 1;
  int32_t* last_page_tokens = first_page + p.batch + 1;

  BatchPrefillPagedParams<T, T, T, int32_t> params;
  params.q = input(call.q);
  params.o = static_cast<T*>(call.out);
  params.q_indptr = first_query;
  params.q_stride_n = p.q_heads * kHeadSize;
  params.q_stride_h = kHeadSize;
  params.num_qo_heads = p.q_heads;
  params.group_size = uint_fastdiv(p.q_heads / p.kv_heads);
  params.paged_kv =
      paged_kv_t<T, int32_t>(p.kv_heads, p.page_tokens, kHeadSize, p.batch, QKVLayout::kHND, input(call.k),
                             input(call.v), last_page_tokens + p.batch, first_page, last_page_tokens);
  params.window_left = -1;
  params.sm_scale = 1 / std::sqrt(float{kHeadSize});
  params.request_indices = planned(s.plan.request_indices_offset);
  params.qo_tile_indices = planned(s.plan.qo_tile_indices_offset);
  params.kv_tile_indices = planned(s.plan.kv_tile_indices_offset);
  params.o_indptr = planned(s.plan.o_indptr_offset);
  params.kv_chunk_size_ptr = planned(s.plan.kv_chunk_size_ptr_offset);
  params.merge_indptr = s.plan.split_kv ? planned(s.plan.merge_indptr_offset) : nullptr;
  params.padded_batch_size = s.plan.padded_batch_size;
  params.max_total_num_rows = s.plan.total_num_rows;

  T* outputs = s.plan.split_kv ? GetPtrFromBaseOffset<T>(call.workspace, s.plan.v_offset) : nullptr;
  float* sums = s.plan.split_kv ? GetPtrFromBaseOffset<float>(call.workspace, s.plan.s_offset) : nullptr;
  check(BatchPrefillWithPagedKVCacheDispatched<true, kTileRows, kHeadSize, kHeadSize, PosEncodingMode::kNone,
                                               false, MaskMode::kNone, false,
                                               DefaultAttention<false, false, false, false>>(
      params, outputs, sums, s.starts_early, static_cast<cudaStream_t>(call.stream)));
}

template <typename T>
auto launcher_for(int head_size) {
  return head_size == 64 ? launch<T, 64> : head_size == 128 ? launch<T, 128> : launch<T, 256>;
}

const char* run(const headroom_problem* p, void* state, const headroom_call* call) {
  const auto launcher =
      p->dtype == HEADROOM_BF16 ? launcher_for<nv_bfloat16>(p->head_size) : launcher_for<half>(p->head_size);
  return guarded([&] { launcher(*p, *static_cast<State*>(state), *call); });
}

}  // namespace

const headroom_plugin* headroom_get_plugin() {
  static const headroom_plugin plugin{HEADROOM_PLUGIN_VERSION, plan, run, prepare,
                                      [](void* state) { delete static_cast<State*>(state); }};
  return &plugin;
}
