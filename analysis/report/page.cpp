#include "analysis/report/page.hpp"

#include <fmt/core.h>

namespace headroom {

std::span<const EmbeddedFile> page_files();

namespace {

/// No `<` is left, so nothing in the data can end its script element. JSON has one only inside a string.
std::string safe_in_script(std::string_view json) {
  std::string safe;
  safe.reserve(json.size());
  for (const char& c : json) safe += c == '<' ? std::string_view("\\u003c") : std::string_view(&c, 1);
  return safe;
}

}  // namespace

std::string page_with(std::span<const EmbeddedFile> scripts, const Json& data) {
  std::string script;
  for (const EmbeddedFile& file : scripts) script += file.text;
  return fmt::format(fmt::runtime(page_files()[0].text), fmt::arg("style", page_files()[1].text),
                     fmt::arg("script", script), fmt::arg("data", safe_in_script(data.text())));
}

}  // namespace headroom
