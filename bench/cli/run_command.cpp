#include <algorithm>
#include <future>
#include <iostream>

#include <fmt/core.h>

#include "analysis/result/output_file.hpp"
#include "bench/cases/shard.hpp"
#include "bench/cli/commands.hpp"
#include "bench/cli/result_output.hpp"
#include "bench/runner/python.hpp"
#include "bench/runner/run.hpp"
#include "bench/runner/visible_gpus.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {
namespace {

RunSettings on_device(RunSettings settings, int device) {
  const std::string tag = fmt::format("-gpu{}", device);
  settings.selection.device = device;
  settings.label += tag;
  settings.prefix = fmt::format("GPU {}: ", device);
  if (const std::filesystem::path path = settings.path; !path.empty())
    settings.path = path.parent_path() / (path.stem().string() + tag + path.extension().string());
  return settings;
}

/// Every card runs all the cases at the same time, and one that gives up does not stop the others.
int run_on_every_card(const RunSettings& settings, const ResultOutput& output) {
  if (output.as_json || is_stream(output.path))
    throw InputError("--device all writes a file for each card, so it cannot print one");
  std::vector<std::future<Result>> runs(visible_gpus());
  for (int device = 0; device < std::ssize(runs); ++device)
    runs[device] = std::async(std::launch::async, run_cases, on_device(settings, device));
  for (const std::future<Result>& run : runs) run.wait();

  int code = kExitOk;
  for (int device = 0; device < std::ssize(runs); ++device) {
    code = std::max(code, exit_code_after(fmt::format("headroom: GPU {}", device), [&] {
                      const Result result = runs[device].get();
                      std::cout << fmt::format("\nGPU {}: ", device);
                      return output.print(result);
                    }));
  }
  return code;
}

}  // namespace

int run_command(Arguments arguments) {
  CommandLine line("headroom run", "Checks, profiles and times cases on the GPU.",
                   "  headroom run --suite quick -o main.json\n"
                   "  headroom run --op decode --model qwen3-8b --context 8K,128K --batch 1,16 --beams 1,4\n"
                   "  headroom run --suite cliffs --defect combine-no-opt-in\n"
                   "  headroom run --suite full --shard 2/8 --resume -o parts/2.json");
  RunSettings settings;
  line.flag("--resume", "keep the cases that the result file has, and run the rest", settings.resume);
  declare_timeout(line, "give up on a case after this long (120s)",
                  [&](Seconds timeout) { settings.timeout = timeout; });
  SelectionOptions options(line);
  declare_shard(line, settings.shard);
  bool all_devices = false;
  options.add_device_options(line, &all_devices);
  ResultOutput output;
  output.declare(line, "the result file (a new one under results/<gpu>/)");
  if (!line.parse(arguments)) return kExitOk;

  settings.selection = options.selection();
  settle_backends(settings.selection);
  settings.label = options.label();
  if (auto& shard = settings.shard) {
    keep_shard(*shard, settings.selection.cases);
    settings.label += fmt::format("-{}of{}", shard->index, shard->count);
  }
  settings.path = output.path;
  require_usable(output.path, settings.selection.files);
  if (all_devices) return run_on_every_card(settings, output);
  const Result result = run_cases(settings);
  std::cerr << '\n';
  return output.print(result);
}

}  // namespace headroom
