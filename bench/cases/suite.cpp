#include "bench/cases/suite.hpp"

#include <filesystem>

#include <fmt/core.h>

#include "analysis/collect.hpp"
#include "analysis/json/document.hpp"
#include "analysis/json/json.hpp"
#include "analysis/text/names.hpp"
#include "analysis/text/text_file.hpp"
#include "bench/cases/backends.hpp"
#include "profiles/embedded_file.hpp"

namespace headroom {

std::span<const EmbeddedFile> suite_files();

namespace {

namespace fs = std::filesystem;

/// A suite file names a config or a plug-in from its own folder, so that the two can move together.
std::string from_folder(const fs::path& folder, const Axis& axis, const std::string& value) {
  std::error_code absent;
  const bool beside = !folder.empty() && !value.empty() && axis.files && axis.files->may_be_path(value) &&
                      fs::exists(folder / file_part(value), absent);
  return beside ? (folder / value).string() : value;
}

Sweep read_sweep(const JsonValue& entry, const fs::path& folder) {
  Sweep sweep;
  for (const auto& [index, member] : entry.members_among("axis", axis_keys())) {
    const Axis& axis = axes()[index];
    std::vector<Setting>& settings = sweep[index];
    for (const JsonValue& value : member.is(JsonValue::Type::array) ? member.items() : std::vector{member}) {
      const std::string text = from_folder(folder, axis, value.spelling());
      for (Setting& setting : value.blaming([&] { return axis.parse_all(text); }))
        settings.push_back(std::move(setting));
    }
    if (settings.empty()) member.fail("the list is empty");
  }
  entry.blaming([&] { require_one_geometry(sweep); });
  return sweep;
}

Suite read_suite(const JsonValue& file, const fs::path& folder) {
  constexpr std::array<std::string_view, 2> kKeys{"description", "cases"};
  Suite suite;
  for (const auto& [index, member] : file.members_among("key", kKeys)) {
    if (kKeys.at(index) == "description") {
      suite.description = member.as<std::string>();
      continue;
    }
    const std::vector<JsonValue> entries = member.items();
    if (std::ssize(entries) > kMaxSweepCases) member.fail(fmt::format("over {} entries", kMaxSweepCases));
    for (const JsonValue& entry : entries) suite.sweeps.push_back(read_sweep(entry, folder));
  }
  if (suite.sweeps.empty()) file.fail(R"(the suite has no cases; write {"cases": [{"op": "decode"}]})");
  return suite;
}

}  // namespace

std::vector<std::string_view> built_in_suite_names() { return stems_of(suite_files()); }

Suite load_suite(std::string_view name_or_file) {
  const std::vector<std::string_view> names = built_in_suite_names();
  if (const fs::path path = name_or_file; !find_name(name_or_file, names) && names_a_file(path)) {
    return read_suite(JsonDocument(path).root(), path.parent_path());
  }
  const EmbeddedFile& file = suite_files()[require_name("suite", name_or_file, names)];
  return parse_suite(file.text, std::string(file.stem));
}

Suite parse_suite(std::string_view text, const std::string& source) {
  return read_suite(JsonDocument(text, source).root(), {});
}

std::string to_suite_text(std::span<const Case> cases) {
  const auto entry_of = [](const Case& c) {
    Json::Members entry;
    for (const Axis& axis : axes()) {
      const std::string path = axis.path(c);
      if (axis.is_named(c)) entry.push_back({axis.key, path.empty() ? to_string(axis.value(c)) : path});
    }
    return Json(entry).text();
  };
  return "{\"cases\": [\n" + joined(collect(cases, entry_of), ",\n") + "\n]}\n";
}

}  // namespace headroom
