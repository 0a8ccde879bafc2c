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

int serve(const Selection& selection) {
  if (has_fault("no-gpu") || has_fault("no-gpu:" + std::to_string(selection.device))) {
    std::cerr << "no GPU; try `headroom plan`\n";
    return kWorkerNoGpu;
  }
  Context context = base_context(Mode::measured, selection.defects);
  context.gpu = load_gpu(has_fault("other-gpu") || selection.device == 1 ? "h200" : "h100");
  send_context(context);
  for (const Case& c : selection.cases) {
    const std::string at = ":" + std::to_string(c.problem.batch);
    if (has_fault("quit" + at)) return 0;
    send_begin(name_of(c));
    std::cout << "noise on standard output" << std::endl;
    if (has_fault("crash" + at)) std::raise(SIGKILL);
    if (has_fault("stop" + at)) std::raise(SIGTERM);
    if (has_fault("slow")) usleep(2000);
    if (has_fault("hang" + at)) pause();
    Row row = planned_row(c, *context.gpu, selection.defects);
    if (has_fault("poison" + at)) row.status = Status::crashed;
    if (row.status == Status::ok) row.timing = Timing{.seconds = 1e-5, .samples = {1e-5, 1e-5}};
    send_row(row);
    if (has_fault("poison" + at)) return kWorkerPoisoned;
  }
  return 0;
}

}  // namespace
}  // namespace headroom

int main(int argc, char** argv) {
  using namespace headroom;
  const auto op = static_cast<Op>(require_name("op", split(argv[0], '-').back(), kOpNames));
  return serve(*parse_benchmark_arguments(op, argc, argv));
}
