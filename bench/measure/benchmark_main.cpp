#include "bench/measure/benchmark_main.hpp"

#include <algorithm>
#include <string_view>

#include <fmt/core.h>

#include "analysis/result/output_file.hpp"
#include "bench/cases/worker_protocol.hpp"
#include "bench/measure/session.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {
namespace {

/// Takes the output flags before Google Benchmark can:
/// it would truncate the file at once, and write its own format.
Outputs take_output_flags(std::vector<char*>& arguments) {
  Outputs outputs;
  std::erase_if(arguments, [&](std::string_view argument) {
    const std::string_view flag = argument.substr(0, argument.find('='));
    const std::string_view value = argument.substr(std::min(flag.size() + 1, argument.size()));
    if (flag == "--benchmark_out") {
      if (value.empty()) throw InputError("--benchmark_out needs a file, as in --benchmark_out=result.json");
      outputs.file = value;
    } else if (flag == "--benchmark_format" && (value == "json" || value == "console")) {
      outputs.json_on_stdout = value == "json";
    } else if (flag != "--benchmark_format" && flag != "--benchmark_out_format") {
      return false;
    } else if (value != "json") {
      throw InputError(fmt::format("{} can only be json: no other format holds a profile", flag));
    }
    return true;
  });
  return outputs;
}

}  // namespace

int benchmark_main(std::optional<Op> op, std::vector<char*> arguments, const PythonLoader& load_python) try {
  const Outputs outputs = take_output_flags(arguments);
  auto count = static_cast<int>(arguments.size());
  const bool wants_help = std::ranges::count(arguments, std::string_view("--help")) > 0;
  if (!wants_help) benchmark::Initialize(&count, arguments.data());
  std::optional<Selection> selection = parse_benchmark_arguments(op, count, arguments.data());
  if (!selection) return 0;
  if (outputs.file) {
    require_not_an_input(*outputs.file, selection->files);
    require_writable(*outputs.file);
  }

  const bool worker = selection->worker;
  Session session(std::move(*selection), outputs, load_python);
  try {
    if (benchmark::RunSpecifiedBenchmarks(&session) == 0)
      return kWorkerBadInput;  // It has said that nothing matches.
  } catch (const ContextPoisoned& error) {
    if (worker) return kWorkerPoisoned;
    fmt::print(stderr, "headroom: {}; `headroom run` carries on past such a case\n", error.what());
    return 1;
  }
  return any_failed(session.result()) && !worker ? 1 : 0;
} catch (const InputError& error) {
  std::fprintf(stderr, "headroom: %s\n", error.what());
  return kWorkerBadInput;
} catch (const std::exception& error) {
  std::fprintf(stderr, "headroom: %s; `headroom plan --gpu NAME` gives limits and workspaces without a GPU\n",
               error.what());
  return kWorkerNoGpu;
}

}  // namespace headroom
