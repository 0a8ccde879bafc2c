#include <iostream>

#include <fmt/core.h>

#include "analysis/report/report.hpp"
#include "analysis/result/output_file.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"
#include "bench/cli/commands.hpp"
#include "bench/cli/compare_flags.hpp"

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
  // One name too few after -o, and a result would be overwritten.
  if (lower_case(output).ends_with(".json")) {
    throw InputError(
        fmt::format("-o names the HTML page to write, and {} looks like a result", in_quotes(output)));
  }

  require_not_an_input(output, inputs);
  require_not_an_input(output, options.budget_files);
  require_writable(output);
  const std::string page = report_page(inputs, options);
  save_file(output, [&](std::ostream& out) { out << page; });
  if (!is_standard_output(output)) std::cerr << "Wrote " << printable(output) << '\n';
  return kExitOk;
}

}  // namespace headroom
