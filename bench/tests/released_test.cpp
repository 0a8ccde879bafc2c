// Holds this version to what the release promised. released/README.md says what the files there are.

#include <functional>
#include <set>

#include <nlohmann/json.hpp>

#include "bench/tests/command_fixture.hpp"

namespace headroom {
namespace {

class Released : public Command {
 protected:
  Released() { std::filesystem::copy(RELEASED, scratch / "", std::filesystem::copy_options::recursive); }

  std::vector<std::string> lines_of(const std::string& file) const {
    std::vector<std::string> lines = split(scratch.read(file), '\n');
    std::erase(lines, "");
    EXPECT_FALSE(lines.empty()) << file;
    return lines;
  }
};

/// Every value that is not null, as its path and, with `with_values`, itself: "/benchmarks/0/name = "x"".
/// Without the values, the items of an array are not told apart and each path has its kind of value.
std::set<std::string> leaves_of(const std::string& text, bool with_values) {
  std::set<std::string> leaves;
  const std::function<void(const nlohmann::json&, const std::string&)> walk = [&](const auto& json,
                                                                                  const std::string& path) {
    if (json.is_structured()) {
      for (const auto& item : json.items())
        walk(item.value(), path + "/" + (json.is_array() && !with_values ? "*" : item.key()));
    } else if (!json.is_null()) {
      leaves.insert(path + " = " + (with_values ? json.dump() : json.type_name()));
    }
  };
  walk(nlohmann::json::parse(text), "");
  return leaves;
}

void expect_all_in(const std::set<std::string>& released, const std::set<std::string>& now,
                   const std::string& what) {
  for (const std::string& item : released) EXPECT_TRUE(now.contains(item)) << what << " has lost " << item;
}

TEST_F(Released, FilesOfEachModeOpenWholeInEveryCommand) {
  for (const std::string file : {"measured.json", "planned.json", "recorded.json"}) {
    shell(fmt::format("headroom compare {0} {0} --format json", file));
    EXPECT_TRUE(holds(out, "verdict")) << err;
    EXPECT_EQ(shell(fmt::format("headroom report {} -o report.html", file)), 0) << err;
    EXPECT_LE(shell(fmt::format("headroom merge {} -o merged.json", file)), 1) << err;
    expect_all_in(leaves_of(scratch.read(file), true), leaves_of(scratch.read("merged.json"), true), file);
  }
}

TEST_F(Released, CasesKeepTheirNames) {
  ASSERT_EQ(shell("bash names.sh"), 0) << err;
  const std::vector<std::string> released = lines_of("names.txt");
  const std::vector<std::string> now = split(out, '\n');
  expect_all_in({released.begin(), released.end()}, {now.begin(), now.end()}, "the list of cases");
}

TEST_F(Released, CommandsKeepTheirFlags) {
  for (const std::string& line : lines_of("flags.txt")) {
    const std::vector<std::string> words = split(line, ' ');
    ASSERT_EQ(shell(fmt::format("headroom {} --help | grep -oE -- '^  -[-a-z,]+' | tr , '\\n' | tr -d ' '",
                                words.front())),
              0);
    const std::vector<std::string> now = split(out, '\n');
    expect_all_in({words.begin() + 1, words.end()}, {now.begin(), now.end()}, words.front());
  }
}

TEST_F(Released, CommandsKeepTheirExitCodesAndJsonKeys) {
  for (const std::string& line : lines_of("commands.txt")) {
    const std::vector<std::string> fields = split(line, '|');
    const std::string& command = fields.at(2);
    EXPECT_EQ(shell(command), std::stoi(fields.at(0))) << command << '\n' << err;
    if (fields.at(1).empty()) continue;
    std::set<std::string> released = leaves_of(scratch.read(fields.at(1)), false);
    // These describe the build, which may lack CUDA or a git checkout.
    std::erase_if(released, [](const std::string& key) {
      return matches("/context/headroom/architectures*", key) || matches("/context/headroom/git/*", key);
    });
    expect_all_in(released, leaves_of(out, false), command);
  }
}

}  // namespace
}  // namespace headroom
