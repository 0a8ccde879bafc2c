#include "analysis/report/report.hpp"
#include "analysis/result/output_file.hpp"
#include "bench/cli/commands.hpp"
#include "bench/cli/compare_flags.hpp"
#include "bench/cli/result_output.hpp"

namespace headroom {

int report_command(Arguments arguments) {
  CommandLine line("headroom report",
                   "Writes one HTML file that needs no network: findings, charts and a table.",
                   "  headroom report full.json -o report.html\n"
                   "  headroom report main/ branch/ -o report.html\n"
                   "  headroom report h100.json h200.json -o gpus.html");
  std::vector<std::string> inputs;
  std::string output = "report.html";
  CompareOptions options;
  line.words("files", "result files or folders of runs; each is compared with the first", inputs);
  line.path("-o,--output", "FILE", "the page (report.html); - is standard output", output);
  declare_gates(line, options);
  if (!line.parse(arguments)) return kExitOk;
  if (inputs.empty()) throw InputError("report needs at least one result file");
  require_not_an_input(output, options.budget_files);
  require_page_path(output, inputs);
  save_page(output, report_page(inputs, options));
  return kExitOk;
}

}  // namespace headroom
