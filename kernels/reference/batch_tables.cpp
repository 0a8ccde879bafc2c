#include "kernels/reference/batch_tables.hpp"

#include <algorithm>
#include <numeric>
#include <random>

#include "kernels/kv/kvarn_layout.hpp"
#include "kernels/plan/tensor_sizes.hpp"

namespace headroom {
namespace {

constexpr unsigned kTableSeed = 1;

std::vector<int> shuffled(int64_t count) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  std::shuffle(numbers.begin(), numbers.end(), std::mt19937(kTableSeed));
  return numbers;
}

}  // namespace

BatchTables::BatchTables(Problem problem, Phase phase) : problem_(std::move(problem)), phase_(phase) {
  const bool packed = problem_.layout == Layout::packed;
  if (phase == Phase::prefill) first_query_.host.push_back(0);
  if (packed) first_token_.host.push_back(0);
  problem_.for_each_run([&](const RequestRun& run) {
    const auto length = static_cast<int>(run.tokens);
    for (int64_t request = 0; request < run.count; ++request) {
      lengths_.host.push_back(length);
      if (problem_.has_beam_tokens())
        prompt_lengths_.host.push_back(length - static_cast<int>(problem_.own_tokens(length)));
      if (phase == Phase::prefill)
        first_query_.host.push_back(first_query_.host.back() + static_cast<int>(run.new_tokens));
      if (packed) first_token_.host.push_back(first_token_.host.back() + length);
    }
  });
  if (problem_.layout == Layout::paged) draw_pages();
  if (problem_.layout == Layout::paged && problem_.kv.kind == KvFormat::Kind::kvarn) draw_group_pages();
  if (problem_.has_beam_tokens()) draw_beam_sources();
  for (Table* table : {&lengths_, &prompt_lengths_, &first_query_, &first_token_, &page_table_, &group_table_,
                       &beam_sources_}) {
    table->device = Buffer::from(table->host);
  }
}

/// Entries that no kernel should read are -1: those past a sequence's end,
/// and the prompt's in every beam but 0.
void BatchTables::draw_pages() {
  const int64_t page_tokens = problem_.page_tokens;
  std::vector<int> free_pages = shuffled(cache_rows(problem_) / problem_.heads.kv / page_tokens);
  const int64_t width = ceil_div(problem_.context, page_tokens);
  const int64_t beams = cached_sequences(problem_) / problem_.batch;
  const int64_t ring = ring_pages(problem_);
  const std::vector<int> prefix(
      free_pages.begin(), free_pages.begin() + std::min(problem_.prefix_pages(), std::ssize(free_pages)));
  page_table_.host.assign(cached_sequences(problem_) * width, -1);
  for (int64_t sequence = 0; sequence < cached_sequences(problem_); ++sequence) {
    const int64_t length = lengths_.host[sequence / beams];
    const int64_t shared = shared_pages(problem_, length);
    const auto entries = page_table_.host.begin() + sequence * width;
    for (int64_t page = sequence % beams == 0 ? 0 : shared; page < ceil_div(length, page_tokens); ++page) {
      if (page < std::ssize(prefix)) {
        entries[page] = prefix[page];
      } else if (page >= ring && page < shared) {
        entries[page] = entries[page - ring];
      } else {
        entries[page] = free_pages.back();
        free_pages.pop_back();
      }
    }
  }
}

void BatchTables::draw_group_pages() {
  const std::vector<int> pages = shuffled(kvarn_pages(problem_));
  const int64_t width = kvarn::packed_groups(problem_.context);
  group_table_.host.assign(problem_.batch * width, -1);
  auto next = pages.begin();
  for (int64_t request = 0; request < problem_.batch; ++request) {
    const int64_t groups = kvarn::packed_groups(problem_.length(request));
    std::copy_n(next, groups, group_table_.host.begin() + request * width);
    next += groups;
  }
}

/// Any beam may hold any generated token, which is harder on a kernel than the tree of a real search.
void BatchTables::draw_beam_sources() {
  std::mt19937 random(kTableSeed);
  beam_sources_.host.resize(problem_.sequences() * problem_.own_tokens(problem_.context));
  for (int& source : beam_sources_.host) source = static_cast<int>(random() % problem_.beams);
}

bool BatchTables::packs_values() const {
  return problem_.layout == Layout::packed && problem_.stored_value_size() == problem_.key_size();
}

bool BatchTables::packs_queries() const {
  return packs_values() && problem_.attention == Attention::self && problem_.q_len == problem_.context &&
         problem_.top_k == 0;
}

int64_t BatchTables::first_query(int64_t request) const {
  return phase_ == Phase::prefill ? first_query_.host[request] : request * problem_.beams * problem_.q_len;
}

int64_t BatchTables::request_of(int64_t query) const {
  if (phase_ == Phase::decode) return query / (problem_.beams * problem_.q_len);
  const std::vector<int>& firsts = first_query_.host;
  return std::upper_bound(firsts.begin(), firsts.end(), query) - firsts.begin() - 1;
}

template <typename Address>
KvCache BatchTables::cache(Address address) const {
  const Heads& heads = problem_.heads;
  const int64_t page_tokens = problem_.layout == Layout::paged ? problem_.page_tokens : problem_.context;
  KvCache kv{.page_stride = heads.kv * page_tokens,
             .head_stride = page_tokens,
             .token_stride = 1,
             .page_tokens = static_cast<int>(page_tokens),
             .pages_per_sequence = static_cast<int>(ceil_div(problem_.context, page_tokens)),
             .page_table = address(page_table_),
             .first_token = address(first_token_),
             .prompt_lengths = address(prompt_lengths_),
             .beam_sources = address(beam_sources_),
             .beam_sources_stride = static_cast<int>(problem_.own_tokens(problem_.context))};
  if (problem_.layout == Layout::packed) {
    kv.head_stride = 1;
    kv.page_stride = kv.token_stride =
        static_cast<int>((packs_values() ? 2 : 1) * heads.kv + (packs_queries() ? heads.q : 0));
  }
  return kv;
}

AttentionTensors BatchTables::on_device() const {
  KvCache kv = cache([](const Table& table) { return table.device.data<int>(); });
  kv.lengths = lengths_.device.data<int>();
  return {.q_token_stride = packs_queries() ? kv.token_stride : problem_.heads.q,
          .first_query = first_query_.device.data<int>(),
          .kv = kv};
}

KvCache BatchTables::kvarn_on_device() const {
  return {.pages_per_sequence = static_cast<int>(kvarn::packed_groups(problem_.context)),
          .page_table = group_table_.device.data<int>(),
          .lengths = lengths_.device.data<int>()};
}

KvCache BatchTables::on_host() const {
  return cache([](const Table& table) { return table.host.empty() ? nullptr : table.host.data(); });
}

void BatchTables::shorten(int64_t tokens, cudaStream_t stream) const {
  std::vector<int> lengths = lengths_.host;
  for (int& length : lengths) length -= static_cast<int>(tokens);
  check(cudaMemcpyAsync(lengths_.device.data(), lengths.data(), lengths_.device.bytes(),
                        cudaMemcpyHostToDevice, stream),
        "setting the lengths");
  check(cudaStreamSynchronize(stream), "setting the lengths");
}

}  // namespace headroom
