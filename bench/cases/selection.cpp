#include "bench/cases/selection.hpp"

#include <filesystem>
#include <iostream>
#include <iterator>
#include <set>

#include <fmt/core.h>

#include "analysis/text/names.hpp"
#include "analysis/text/quantity.hpp"
#include "bench/cases/backends.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {
namespace {

constexpr int64_t kMaxDevice = 1023;

std::vector<std::string> files_behind(const std::vector<std::string>& suites, std::span<const Case> cases) {
  std::set<std::string> files;
  for (const std::string& suite : suites) {
    if (!find_name(suite, built_in_suite_names())) files.insert(suite);
  }
  for (const Case& c : cases) {
    for (const Axis& axis : axes()) files.insert(file_part(axis.path(c)));
  }
  files.erase("");
  return {files.begin(), files.end()};
}

}  // namespace

std::vector<std::string> setting_flags(const Selection& selection) {
  std::vector<std::string> words;
  for (const Defect defect : selection.defects) words.insert(words.end(), {"--defect", to_string(defect)});
  if (selection.device != 0) words.insert(words.end(), {"--device", std::to_string(selection.device)});
  if (selection.no_cupti) words.emplace_back("--no-cupti");
  return words;
}

void declare_defects(CommandLine& line, const std::string& help, Defects& defects) {
  line.option("--defect", "NAME", help, [&defects](const std::string& list) {
    for (const std::string& name : split(list, ','))
      defects.insert(require_entry("defect", name, kDefects).defect);
  });
}

SelectionOptions::SelectionOptions(CommandLine& line) {
  line.section(
      "Cases (a flag takes a comma list, a size also 1..64, 8..256:+8 or 1K..1M:x2, and replaces the suite's "
      "values)");
  line.option("--suite", "NAME|FILE", "a built-in suite or a JSON file (quick, unless an axis is given)",
              [this](const std::string& list) { append(suites_, split(list, ',')); });
  for (std::size_t i = 0; i < axes().size(); ++i) {
    const Axis& axis = axes()[i];
    line.option(axis.flag(), axis.placeholder, std::string(axis.help), [this, i](const std::string& list) {
      for (const std::string& value : split(list, ',')) {
        for (Setting& setting : axes()[i].parse_all(value)) flags_[i].push_back(std::move(setting));
      }
    });
  }
  declare_defects(line, "switch on a known bug from another project; see `headroom list defects`",
                  settings_.defects);
}

void SelectionOptions::add_device_options(CommandLine& line, bool* all_devices) {
  line.section("Device");
  line.option("--device", all_devices != nullptr ? "N|all" : "N", "which of the visible GPUs to use (0)",
              [this, all_devices](const std::string& text) {
                const bool all = lower_case(text) == "all";
                if (all && all_devices == nullptr) throw InputError("only `headroom run` takes all");
                if (all_devices != nullptr) *all_devices = all;
                if (!all)
                  settings_.device = static_cast<int>(require_within(parse_size(text), 0, kMaxDevice));
              });
  line.flag("--no-cupti", "do not profile with CUPTI, so that no launches or memory are recorded",
            settings_.no_cupti);
}

Selection SelectionOptions::selection(Op op) const {
  std::vector<Sweep> sweeps;
  for (const std::string& name : suites_) {
    append(sweeps, load_suite(name).sweeps);
  }
  if (suites_.empty()) {
    const std::size_t op_axis = axis_index("op");
    const Sweep only_op{{op_axis, {axes()[op_axis].parse(to_string(op))}}};
    sweeps = flags_.empty() ? load_suite(kDefaultSuite).sweeps : std::vector{only_op};
  }
  Selection selection = settings_;
  selection.cases = expand(sweeps, flags_);
  selection.files = files_behind(suites_, selection.cases);
  return selection;
}

std::string SelectionOptions::label() const {
  if (suites_.empty()) return flags_.empty() ? std::string(kDefaultSuite) : "cases";
  const auto stem = [](const std::filesystem::path& name) { return name.stem().string(); };
  return lower_case(joined(collect(suites_, stem), "-"));
}

std::optional<Selection> parse_benchmark_arguments(std::optional<Op> op, int argc, char** argv) {
  const std::string program =
      op ? fmt::format("headroom-{}", to_string(*op)) : "python3 -m headroom_gpu.worker";
  CommandLine line(
      program,
      fmt::format("Benchmarks {}. Google Benchmark's flags work too.", op ? to_string(*op) : "any backend"),
      fmt::format("  {0} --context 1K,32K --batch 1,8\n"
                  "  {0} --suite cliffs --benchmark_out=cliffs.json",
                  program));
  SelectionOptions options(line);
  options.add_device_options(line);
  bool worker = false;
  line.section("");
  line.flag("--worker", "", worker);
  if (!line.parse(std::vector<std::string>(argv + 1, argv + argc))) return std::nullopt;

  Selection selection = options.selection(op.value_or(Op::decode));
  selection.worker = worker;
  if (worker) {
    const std::string suite(std::istreambuf_iterator<char>(std::cin), {});
    selection.cases = expand(parse_suite(suite, "standard input").sweeps);
  }
  std::erase_if(selection.cases, [op](const Case& c) { return op && c.op != op; });
  if (std::ranges::any_of(selection.cases, [](const Case& c) { return c.trace != nullptr; }))
    throw InputError(
        "a workload is replayed by `headroom run`; this program takes one step, with --requests");
  if (selection.cases.empty()) {
    throw InputError(fmt::format("no case has op {}; `headroom run` runs every operation", to_string(*op)));
  }
  return selection;
}

}  // namespace headroom
