#include "bench/cases/backends.hpp"

#include <algorithm>
#include <filesystem>

#include <fmt/core.h>

#include "analysis/text/escape.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {
namespace {

const BackendInfo* find_backend(std::string_view name) {
  const auto* found = std::ranges::find(kBackends, name, &BackendInfo::name);
  return found != kBackends.end() ? found : nullptr;
}

bool is_python_file(const std::string& path) { return file_part(path).ends_with(".py"); }

bool is_backend_file(std::string_view text) {
  return text.find('/') != std::string_view::npos || text.find(".so") != std::string_view::npos ||
         is_python_file(std::string(text));
}

/// "build/libmine.so.1" is "mine" in a case's name, and "kernel.py:fast" is "kernel.fast".
std::string name_of_file(const std::string& path) {
  std::string name = std::filesystem::path(path).filename().string();
  if (is_python_file(path)) {
    const std::string file = file_part(name);
    name = file.substr(0, file.rfind(".py")) + (name != file ? "." + name.substr(file.size() + 1) : "");
  } else {
    name.erase(std::min(name.rfind(".so"), name.size()));
    if (name.starts_with("lib")) name.erase(0, 3);
  }
  name = name_part(name);
  // The Python peers are younger than released case names, so libflashinfer.so is still "flashinfer".
  const BackendInfo* built_in = find_backend(name);
  const bool is_taken = built_in != nullptr && (is_python_file(path) || !built_in->is_python);
  return name.empty() || is_taken ? "plugin-" + name : name;
}

}  // namespace

std::string file_part(const std::string& path) {
  const std::size_t suffix = path.rfind(".py:");
  const bool names_function = suffix != std::string::npos && path.find('/', suffix) == std::string::npos;
  return names_function ? path.substr(0, suffix + 3) : path;
}

bool runs_in_python(const Case& c) {
  return c.backend_file.empty() ? find_backend(c.backend)->is_python : is_python_file(c.backend_file);
}

Axis with_backend_files(Axis axis) {
  axis.files = {kBackendFile, is_backend_file, [](const Case& c) { return c.backend_file; }};
  axis.parse_several = [](std::string_view text) {
    std::vector<Setting> settings;
    for (const BackendInfo& info : kBackends) {
      if (!info.in_all || lower_case(text) != "all") continue;
      settings.push_back({std::string(info.name), [info](Case& c) {
                            c.backend = info.name;
                            c.if_installed = true;
                          }});
    }
    return settings;
  };
  axis.parse = [built_in = axis.parse](std::string_view text) {
    if (!is_backend_file(text)) return built_in(text);
    const std::string path(text);
    if (std::error_code absent; !std::filesystem::is_regular_file(file_part(path), absent)) {
      throw InputError(fmt::format("there is no {} file {}", is_python_file(path) ? "Python" : "plug-in",
                                   in_quotes(file_part(path))));
    }
    const std::string name = name_of_file(path);
    return Setting{name, [name, path](Case& c) {
                     c.backend = name;
                     c.backend_file = path;
                   }};
  };
  return axis;
}

}  // namespace headroom
