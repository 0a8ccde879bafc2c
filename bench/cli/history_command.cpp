#include <iostream>

#include "analysis/present/history_output.hpp"
#include "analysis/result/output_file.hpp"
#include "analysis/text/names.hpp"
#include "bench/cli/commands.hpp"
#include "bench/cli/compare_flags.hpp"
#include "bench/cli/result_output.hpp"

namespace headroom {
namespace {

/// The files' commits and their ancestors, oldest first, as far as the repository around us knows them.
std::vector<std::string> known_commits(std::span<const Side> files) {
  std::set<std::string> commits;
  for (const Side& side : files) {
    const std::optional<GitState>& git = side.files().front().context.git;
    if (git && !git->commit.empty() && git->commit.find_first_not_of("0123456789abcdef") == std::string::npos)
      commits.insert(git->commit);
  }
  if (commits.size() < 2) return {};
  std::vector<std::string> command{"git", "rev-list", "--ignore-missing", "--date-order", "--reverse"};
  append(command, commits);
  try {
    return split(output_of(command).value_or(""), '\n');
  } catch (const UnavailableError&) {  // Git is not installed, so the dates decide.
    return {};
  }
}

}  // namespace

int history_command(Arguments arguments) {
  CommandLine line(
      "headroom history",
      "Finds the steps and the slow creep in each case's time, workspace and edges across many results.",
      "  headroom history nightly/\n"
      "  headroom history results/*.json -o history.html");
  std::vector<std::string> inputs;
  std::string output;
  bool as_json = false;
  CompareOptions options;
  line.words("files", "result files or folders of them, in any order", inputs);
  line.path("-o,--output", "FILE", "also write an HTML page with a chart for each case", output);
  declare_format(line, "what to print (text)", as_json);
  declare_thresholds(line, options);
  if (!line.parse(arguments)) return kExitOk;
  const Paths paths = result_files(inputs);
  if (paths.size() < 2)
    throw InputError("history needs two result files or more, as in `headroom history nightly/`");
  require_page_path(output, inputs);

  std::vector<Side> files = collect(paths, read_history_file);
  order_history(files, known_commits(files));
  const History history = history_of(files, options);
  if (!output.empty()) save_page(output, history_page(history));
  std::ostream& out = is_standard_output(output) ? std::cerr : std::cout;
  as_json ? print_json(history, out) : print_text(history, out);
  return history.has_regression() ? kExitFinding : history.objections.empty() ? kExitOk : kExitUnavailable;
}

}  // namespace headroom
