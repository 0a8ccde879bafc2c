#include <fmt/format.h>

#include "analysis/result/output_file.hpp"
#include "analysis/text/text_file.hpp"
#include "bench/cases/build_info.hpp"
#include "bench/cases/digests.hpp"
#include "bench/cases/gpu_file.hpp"
#include "bench/cases/selection.hpp"
#include "bench/cases/shard.hpp"
#include "bench/cli/commands.hpp"
#include "bench/cli/result_output.hpp"
#include "bench/planning/planned_row.hpp"
#include "kernels/plan/errors.hpp"
#include "profiles/gpus.hpp"

namespace headroom {

int plan_command(Arguments arguments) {
  CommandLine line("headroom plan",
                   "Works out each case's launches and workspace for a GPU, without running it.",
                   "  headroom plan --gpu b200 --suite cliffs --defect counter-ignores-beams\n"
                   "  headroom plan --gpu rtx-5090 --model ./my-model --context 128K,1M,2M --reduce shared");
  std::optional<GpuLimits> gpu;
  std::string gpu_file;
  line.option("--gpu", "NAME|FILE", "the GPU to plan for; see `headroom list gpus`",
              [&](const std::string& name) {
                gpu = choose_gpu(name);
                gpu_file = names_a_file(name) ? name : "";
              });
  SelectionOptions options(line);
  std::optional<Shard> shard;
  declare_shard(line, shard);
  ResultOutput output;
  output.declare(line, "save the result file");
  if (!line.parse(arguments)) return kExitOk;

  Selection selection = options.selection();
  if (shard) keep_shard(*shard, selection.cases);
  if (!gpu)
    throw InputError(
        fmt::format("plan needs --gpu: a file, or one of {}", fmt::join(built_in_gpu_names(), ", ")));
  selection.files.push_back(gpu_file);
  require_usable(output.path, selection.files);

  Result result{.context = base_context(Mode::planned, selection.defects)};
  result.context.gpu = gpu;
  result.context.shard = shard;
  result.context.files = file_digests(selection.cases);
  result.context.complete = true;
  result.rows =
      collect(selection.cases, [&](const Case& c) { return planned_row(c, *gpu, selection.defects); });
  if (!output.path.empty()) save_result(result, output.path);
  return output.print(result);
}

}  // namespace headroom
