// Stands in for a benchmark binary where there is no GPU. It is installed under each one's name, and answers
// with planned rows. $MOCK_FAULTS makes it misbehave: "crash:2,hang:3" says how, and at which batch.
// Device 1 is an H200, and the others are H100s.

#include <csignal>
#include <cstdlib>
#include <iostream>

#include <unistd.h>

#include "analysis/text/names.hpp"
#include "bench/cases/build_info.hpp"
#include "bench/cases/selection.hpp"
#include "bench/cases/worker_protocol.hpp"
#include "bench/planning/planned_row.hpp"
#include "profiles/gpus.hpp"

namespace headroom {
namespace {

bool has_fault(const std::string& fault) {
  const char* faults = std::getenv("MOCK_FAULTS");
  return faults != nullptr && matches("*," + fault + ",*", "," + std::string(faults) + ",");
}

/// With MOCK_SHARED_BYTES, the outcome owes nothing to the planner. It is that of the upstream combine
/// kernel, with 1,024 static bytes and a float for every 64 tokens, on a GPU that has that much shared
/// memory.
Row outcome_of(const Case& c, const GpuLimits& gpu, const Defects& defects) {
  const char* limit = std::getenv("MOCK_SHARED_BYTES");
  if (limit == nullptr) return planned_row(c, gpu, defects);
  Row row{.name = name_of(c), .params = params_of(c)};
  const int64_t tokens = std::get<int64_t>(*find_param(row.params, "context"));
  if (1024 + 4 * ((tokens + 63) / 64) > std::stoll(limit)) row.status = Status::launch_failed;
  return row;
}

/// A mixed batch takes 10 ns for each key, and any other case takes 10 us.
Timing timing_of(const Case& c) {
  const int64_t keys =
      c.op == Op::mixed ? to_problem(c).sum_over_requests([](int64_t tokens) { return tokens; }) : 1000;
  const double seconds = static_cast<double>(keys) / (has_fault("twice") ? 5e7 : 1e8);
  return {.seconds = seconds, .samples = {seconds, seconds}};
}

int serve(const Selection& selection) {
  if (has_fault("no-gpu") || has_fault("no-gpu:" + std::to_string(selection.device))) {
    std::cerr << "no GPU; try `headroom plan`\n";
    return kWorkerNoGpu;
  }
  Context context = base_context(Mode::measured, selection.defects);
  context.gpu = load_gpu(has_fault("other-gpu") || selection.device == 1 ? "h200" : "h100");
  send_context(context);
  for (const Case& c : selection.cases) {
    const std::string at = ":" + std::to_string(c.op == Op::mixed ? default_batch(c) : c.problem.batch);
    if (has_fault("quit" + at)) return 0;
    send_begin(name_of(c));
    std::cout << "noise on standard output" << std::endl;
    if (has_fault("crash" + at)) std::raise(SIGKILL);
    if (has_fault("stop" + at)) std::raise(SIGTERM);
    if (has_fault("slow")) usleep(2000);
    if (has_fault("hang" + at)) pause();
    Row row = has_fault("unfit" + at) ? Row{.name = name_of(c),
                                            .status = Status::skipped,
                                            .message = "no room",
                                            .inputs_too_large = true}
                                      : outcome_of(c, *context.gpu, selection.defects);
    if (has_fault("poison" + at)) row.status = Status::crashed;
    if (row.status == Status::ok) row.timing = timing_of(c);
    send_row(row);
    if (has_fault("poison" + at)) return kWorkerPoisoned;
  }
  return 0;
}

}  // namespace
}  // namespace headroom

int main(int argc, char** argv) try {
  using namespace headroom;
  const auto op = static_cast<Op>(require_name("op", split(argv[0], '-').back(), kOpNames));
  const int code = serve(*parse_benchmark_arguments(op, argc, argv));
  // `headroom` kills a worker that it no longer needs. LeakSanitizer complains if that cuts its check short,
  // on the stream where tests read `headroom`'s messages. A leak still changes the exit code.
  close(STDERR_FILENO);
  return code;
} catch (const std::exception& error) {
  std::fprintf(stderr, "headroom: %s\n", error.what());
  return headroom::kWorkerBadInput;
}
