#include <array>
#include <iostream>

#include <fmt/core.h>

#include "analysis/text/names.hpp"
#include "bench/cases/build_info.hpp"
#include "bench/cli/commands.hpp"
#include "bench/cli/result_output.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {
namespace {

struct Command {
  std::string_view name;
  std::string_view summary;
  int (*run)(Arguments);
};

constexpr std::array kCommands{
    Command{"run", "time and profile cases on the GPU", run_command},
    Command{"plan", "compute their launches and workspace for any GPU, without running them", plan_command},
    Command{"find", "find the exact size at which a case, or any command, breaks", find_command},
    Command{"record", "profile any CUDA program, unchanged", record_command},
    Command{"compare", "say what broke, grew or slowed between two results", compare_command},
    Command{"ab", "build two git revisions, run them in turn and compare them", ab_command},
    Command{"bisect", "find the commit that caused a regression", bisect_command},
    Command{"history", "find the steps and the slow creep across many results", history_command},
    Command{"report", "draw results as one HTML page", report_command},
    Command{"merge", "join the parts of a split run", merge_command},
    Command{"describe", "show how a model's config was read", describe_command},
    Command{"list", "list the built-in suites, models, GPUs, defects, backends or kernels", list_command},
};

void print_usage(std::ostream& out) {
  out << "Benchmarks and workspace profiles for attention kernels.\n\nUsage: headroom COMMAND [OPTIONS]\n\n";
  for (const Command& command : kCommands) out << fmt::format("  {:<9}{}\n", command.name, command.summary);
  out << "\n`headroom COMMAND --help` gives the options and examples, and `headroom --version` the build.\n"
         "Exit codes: 0 nothing wrong, 1 a failure, a regression or a cliff, 2 bad input, 3 cannot be done "
         "here.\n";
}

int dispatch(Arguments arguments) {
  if (arguments.empty()) {
    print_usage(std::cerr);
    return kExitBadInput;
  }
  const std::string& first = arguments.front();
  if (first == "help" && arguments.size() == 2)
    return dispatch(std::array<std::string, 2>{arguments[1], "--help"});
  if (first == "--help" || first == "-h" || first == "help") {
    print_usage(std::cout);
    return kExitOk;
  }
  if (first == "--version") {
    std::cout << version_line() << '\n';
    return kExitOk;
  }
  return require_entry("command", first, kCommands).run(arguments.subspan(1));
}

}  // namespace
}  // namespace headroom

int main(int argc, char** argv) {
  using namespace headroom;

  return exit_code_after("headroom", [&] {
    const int code = dispatch(std::vector<std::string>(argv + 1, argv + argc));
    if (!std::cout.flush()) throw InputError("cannot write to standard output");
    return code;
  });
}
