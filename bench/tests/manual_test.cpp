// Runs the examples in the manual, and compares what they print with what the page shows.
//
// An example is a `console` block. "..." stands for any text. If a command needs a GPU, a comment before its
// block names another command that prints the saved result of that run.

#include "analysis/text/names.hpp"
#include "analysis/text/text_file.hpp"
#include "bench/tests/command_fixture.hpp"

namespace headroom {
namespace {

struct Example {
  std::string command;
  std::string output;
};

std::vector<Example> examples_in(const std::string& page) {
  constexpr std::string_view kStandIn = "<!-- The test prints the saved result instead: ";
  std::vector<Example> examples;
  std::string stand_in;
  bool in_block = false;
  std::istringstream lines(page);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(kStandIn)) {
      stand_in = line.substr(kStandIn.size(), line.rfind(" -->") - kStandIn.size());
    } else if (line.starts_with("```")) {
      in_block = line == "```console";
    } else if (in_block && line.starts_with("$ ")) {
      examples.push_back({stand_in.empty() ? line.substr(2) : std::exchange(stand_in, "")});
    } else if (in_block) {
      examples.at(examples.size() - 1).output += line + '\n';
    }
  }
  return examples;
}

/// The branch that an example's own plan was built from is the reader's, so it may be anything too.
std::string pattern_for(std::string output) {
  replace_all(output, "...", "*");
  replace_all(output, "HBM3, main", "HBM3*");
  return output;
}

class Manual : public Command, public testing::WithParamInterface<const char*> {};

TEST_P(Manual, ExamplesPrintWhatThePageShows) {
  const std::filesystem::path root = SOURCE_ROOT;
  if (!std::filesystem::exists(root / "results")) GTEST_SKIP() << "this checkout has no results";
  std::filesystem::create_directory_symlink(root / "results", scratch / "results");
  const std::vector<Example> examples = examples_in(read_text_file(root / GetParam(), kMiB).text);
  ASSERT_FALSE(examples.empty());
  int code = 0;
  for (const auto& [command, output] : examples) {
    code = shell(fmt::format("exec 2>&1; (exit {}); {}", code, command));
    EXPECT_TRUE(matches(pattern_for(output), out)) << "$ " << command << '\n'
                                                   << out << "The page has:\n"
                                                   << output;
  }
}

INSTANTIATE_TEST_SUITE_P(Pages, Manual,
                         testing::Values("README.md", "docs/tutorial.md", "docs/cases.md", "docs/clusters.md",
                                         "docs/compare.md", "docs/find.md", "docs/install.md",
                                         "docs/kernels.md", "docs/results.md", "docs/tpot.md",
                                         "docs/upstream-cases.md", "docs/architecture.md", "docs/plugins.md",
                                         "docs/bisect.md", "docs/history.md", "docs/serving.md",
                                         "docs/models.md", "docs/latent.md"));

}  // namespace
}  // namespace headroom
