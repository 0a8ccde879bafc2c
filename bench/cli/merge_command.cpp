#include <iostream>

#include "analysis/merge/merge.hpp"
#include "analysis/read/read.hpp"
#include "analysis/result/output_file.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"
#include "bench/cli/commands.hpp"
#include "bench/cli/result_output.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {

int merge_command(Arguments arguments) {
  CommandLine line("headroom merge",
                   "Joins result files into one, and reports missing parts, repeated cases and mixed builds.",
                   "  headroom merge parts/ -o full.json\n"
                   "  headroom merge decode.json fmha.json -o both.json");
  std::vector<std::string> inputs;
  bool force = false;
  line.words("files", "result files, or folders of them", inputs);
  line.flag("--force", "join files from different builds, GPUs or sweeps", force);
  ResultOutput output;
  output.declare(line, "the joined file");
  if (!line.parse(arguments)) return kExitOk;
  if (inputs.empty() || output.path.empty())
    throw InputError("merge takes files and -o, as in `headroom merge parts/ -o full.json`");

  const std::vector<std::filesystem::path> files = result_files(inputs);
  require_usable(output.path, std::vector<std::string>(files.begin(), files.end()));
  const Merged merged = merge(files);
  if (!merged.mixes.empty() && !force)
    throw UnavailableError(joined(merged.mixes, "; ") + "; --force merges them anyway");

  save_result(merged.result, output.path);
  const int code = output.print(merged.result);
  for (const auto& [kind, lines] :
       {std::pair{"mixed", &merged.mixes}, {"repeat", &merged.repeats}, {"gap", &merged.gaps}}) {
    for (const std::string& text : *lines) std::cerr << kind << ": " << printable(text) << '\n';
  }
  return merged.gaps.empty() && merged.repeats.empty() ? code : kExitFinding;
}

}  // namespace headroom
