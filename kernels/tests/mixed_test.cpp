#include <numeric>
#include <random>

#include "kernels/tests/attention_test.hpp"

namespace headroom {
namespace {

/// Decoders, speculative ones, chunks, whole prompts and empty requests, each with at least `cached` tokens.
std::vector<RequestRun> random_requests(std::mt19937& random, int64_t count, int64_t cached = 0) {
  std::vector<RequestRun> requests;
  const auto below = [&](int64_t end) { return static_cast<int64_t>(random() % end); };
  while (std::ssize(requests) < count) {
    const int64_t kind = below(8);
    const int64_t new_tokens = kind == 0 ? 0 : kind < 5 ? 1 : kind == 5 ? 2 + below(3) : 20 + below(400);
    const int64_t earlier = kind % 7 == 0 ? 0 : below(1500);
    requests.push_back({1, new_tokens, kind == 0 ? 0 : cached + earlier + new_tokens});
  }
  requests.back() = {1, 1, cached + 1};
  return requests;
}

class Mixed : public GpuTest {
 protected:
  void expect_both_paths_right(Problem problem) {
    for (const Path path : {Path::automatic, Path::portable}) {
      problem.path = path;
      validate(problem);
      expect_right(problem, std::get<MixedPlan>(plan_mixed(problem, gpu())));
    }
  }
};

TEST_F(Mixed, RandomBatchesWithEmptyRequestsAndWindows) {
  constexpr auto kHeads =
      std::to_array<Heads>({{8, 2, 128}, {3, 3, 64}, {16, 2, 256}, {4, 1, 192}, {2, 1, 512}, {6, 2, 96}});
  std::mt19937 random(3);
  for (std::size_t round = 0; round < 24; ++round) {
    const Heads heads = kHeads.at(round % kHeads.size());
    expect_both_paths_right(
        with_requests({.heads = heads,
                       .dtype = round % 5 == 0 ? DType::fp16 : DType::bf16,
                       .window = round % 4 == 1 ? 100 : 0,
                       .layout = round % 7 == 3 ? Layout::contiguous : Layout::paged,
                       .page_tokens = round % 2 == 0 ? 64 : 16,
                       .reduce = static_cast<Reduce>(round / 2 % 4),
                       .value_channels = heads.size == 192 ? 128 : 0,
                       .scores = {.softcap = round % 5 == 1 ? 5.F : 0, .sinks = round % 3 == 0},
                       .chunked = round % 8 == 2 ? 256 : 0,
                       .lse = round % 3 != 1},
                      random_requests(random, 1 + static_cast<int64_t>(round))));
  }
}

TEST_F(Mixed, PrefillAloneAndDecodeAlone) {
  expect_both_paths_right(with_requests({.heads = {8, 2, 128}}, {{2, 300, 300}, {1, 0, 50}, {1, 130, 900}}));
  expect_both_paths_right(with_requests({.heads = {8, 2, 128}}, {{300, 1, 70}, {1, 1, 20'000}}));
}

TEST_F(Mixed, ASharedPrefixWithAndWithoutAPassOfItsOwn) {
  std::mt19937 random(4);
  for (const int64_t prefix : {10, 64, 700, 5000}) {
    Problem problem =
        with_requests({.heads = {8, 2, 128}, .scores = {.sinks = true}, .lse = true, .prefix = prefix},
                      random_requests(random, 12, prefix));
    expect_both_paths_right(problem);
    problem.window = 900;
    expect_both_paths_right(problem);
  }
  expect_both_paths_right(with_requests({.heads = {32, 8, 64}, .prefix = 1024}, {{70, 1, 1100}}));
}

TEST_F(Mixed, OneGraphServesEveryBatchWithinItsBounds) {
  constexpr int64_t kRequests = 20;
  constexpr int64_t kContext = 2300;
  const BatchBounds bounds{kRequests, 2, kContext, kRequests * kContext, kRequests, kRequests * 420};
  for (const auto& [path, prefix] :
       {std::pair{Path::automatic, 0}, {Path::automatic, 256}, {Path::portable, 256}}) {
    const Problem room{.heads = {8, 2, 128},
                       .batch = kRequests,
                       .context = kContext,
                       .q_len = 420,
                       .path = path,
                       .prefix = prefix};
    const Stream stream;
    const BatchTables tables(room, Phase::prefill);
    const SeededTensors seeded(tables, {}, stream);
    const Buffer lengths(kRequests * sizeof(int));
    const Buffer first_query((kRequests + 1) * sizeof(int));
    AttentionTensors tensors = seeded.view();
    tensors.kv.lengths = lengths.data<int>();
    tensors.first_query = first_query.data<int>();

    std::mt19937 random(5);
    auto plan = std::get<MixedPlan>(
        plan_mixed(with_requests(room, random_requests(random, 3, prefix)), gpu(), bounds));
    const GuardedWorkspace workspace(plan.workspace, stream);
    test_cublas();  // It cannot start during a capture.
    const Graph graph(stream, [&] { run_plan(plan, tensors, workspace.view(), stream); });
    for (const auto& requests :
         std::vector<std::vector<RequestRun>>{random_requests(random, kRequests, prefix),
                                              {{1, 400, 700}},
                                              {{1, 1, kContext}},
                                              random_requests(random, 7, prefix)}) {
      std::vector<int> host_lengths;
      std::vector<int> firsts{0};
      for (const RequestRun& run : requests) {
        host_lengths.push_back(static_cast<int>(run.tokens));
        firsts.push_back(firsts.back() + static_cast<int>(run.new_tokens));
      }
      for (const auto& [buffer, table] : {std::pair{&lengths, &host_lengths}, {&first_query, &firsts}})
        check(cudaMemcpyAsync(buffer->data(), table->data(), table->size() * sizeof(int),
                              cudaMemcpyHostToDevice, stream),
              "a table");
      schedule_batch(plan, requests);
      prepare_mixed(plan, workspace.view(), stream);
      seeded.poison_output(stream);
      graph.replay(stream);
      const Problem problem = with_requests(room, requests);
      EXPECT_EQ(Reference(problem, tensors, stream).check(problem, tensors.out, stream).failure,
                std::nullopt);
    }
    EXPECT_EQ(workspace.overrun(stream), std::nullopt);
    EXPECT_THROW(schedule_batch(plan, {{kRequests + 1, 1, 300}}), InputError);
  }
}

}  // namespace
}  // namespace headroom
