#include "bench/cli/commands.hpp"
#include "bench/cli/compare_flags.hpp"

namespace headroom {

int compare_command(Arguments arguments) {
  CommandLine line(
      "headroom compare",
      "Says what broke, grew or slowed. It reads the JSON of headroom, Google Benchmark and nvbench.",
      "  headroom compare main.json branch.json\n"
      "  headroom compare main/ branch/ --budgets budgets.json --format markdown\n"
      "  headroom compare --base main-*.json --new branch-*.json\n"
      "  headroom compare results.json --by reduce=streaming");
  std::vector<std::string> files;
  std::vector<std::string> base;
  std::vector<std::string> next;
  std::string axis;
  line.words("files", "BASE and NEW, each a file or a folder of runs; with --by, any number", files);
  line.words("--base", "the base's files, instead of BASE", base);
  line.words("--new", "the new side's files, instead of NEW", next);
  line.option("--by", "AXIS[=BASELINE]", "compare the values of one axis within the files", axis);
  CompareFlags flags(line);
  if (!line.parse(arguments)) return kExitOk;

  const bool named_sides = !base.empty() || !next.empty();
  if (!axis.empty() && !files.empty() && !named_sides) return flags.compare_within(result_files(files), axis);
  if (axis.empty() && files.size() == 2 && !named_sides) {
    return flags.compare_sides(result_files({files[0]}), result_files({files[1]}));
  }
  if (axis.empty() && files.empty() && !base.empty() && !next.empty()) {
    return flags.compare_sides(result_files(base), result_files(next));
  }
  throw InputError("compare takes BASE NEW, or --base FILE... --new FILE..., or FILE... --by AXIS");
}

}  // namespace headroom
