#include "bench/runner/python.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>
#include <unistd.h>

#include "analysis/text/environment.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"
#include "bench/cases/backends.hpp"
#include "bench/cases/build_info.hpp"
#include "bench/process/child_process.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {
namespace {

constexpr Seconds kPythonPatience{60};
constexpr const char* kInstallPackage =
    "pip install headroom-gpu, or set HEADROOM_PYTHON to a Python that has it";

/// The lines that a module prints. Empty if the module cannot be run.
std::optional<std::vector<std::string>> ask_python(std::string_view module,
                                                   const std::vector<std::string>& arguments) {
  std::vector<std::string> command = python_command(module);
  append(command, arguments);
  try {
    ChildProcess python(
        command, {.errors_to_output = true, .piped = STDOUT_FILENO, .environment = python_environment()});
    std::vector<std::string> lines;
    while (const auto line = python.read_line(kPythonPatience)) lines.push_back(*line);
    if (python.wait(kPythonPatience).succeeded()) return lines;
  } catch (const UnavailableError&) {  // NOLINT(bugprone-empty-catch): there is no such Python.
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string> python_command(std::string_view module) {
  return {environment_or("HEADROOM_PYTHON", "python3"), "-m", fmt::format("headroom_gpu.{}", module)};
}

std::map<std::string, std::string> python_environment() {
  // A select.py in the current folder must not stand in for Python's own.
  std::map<std::string, std::string> environment{{"PYTHONSAFEPATH", "1"}};
  const std::filesystem::path ours =
      std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib/python";
  if (std::filesystem::exists(ours / "headroom_gpu"))  // In a wheel, the package is around the command.
    environment["PYTHONPATH"] = ours.string() + with_prefix(":", environment_or("PYTHONPATH"));
  return environment;
}

std::map<std::string, Availability, std::less<>> backend_availability() {
  const std::string version = base_context(Mode::measured, {}).versions.at("headroom");
  std::map<std::string, Availability, std::less<>> known;
  for (const BackendInfo& info : kBackends)
    known[std::string(info.name)] = {.how_to_install = kInstallPackage};
  known[kBuiltInBackend] = {version};
  known[kCudnnBackend] = {HEADROOM_CUDNN_VERSION,
                          "build with -DHEADROOM_CUDNN_FRONTEND=FOLDER, or use sdpa-cudnn"};
  for (const std::string& line : ask_python("peers", {}).value_or(std::vector<std::string>())) {
    if (const std::vector<std::string> fields = split(line, '\t'); fields.size() == 3)
      known[fields[0]] = {fields[1], fields[2]};
  }
  return known;
}

void settle_backends(Selection& selection) {
  std::vector<Case>& cases = selection.cases;
  if (std::ranges::any_of(cases, &Case::if_installed)) {
    const auto known = backend_availability();
    std::erase_if(cases,
                  [&](const Case& c) { return c.if_installed && known.at(c.backend).version.empty(); });
  }
  if (std::ranges::none_of(cases, runs_in_python)) return;
  std::set<std::string> files;
  for (const Case& c : cases) {
    if (runs_in_python(c) && !c.backend_file.empty()) files.insert(c.backend_file);
  }
  const auto faults = ask_python("backend_file", {files.begin(), files.end()});
  if (!faults) {
    throw UnavailableError(
        fmt::format("a Python backend needs the headroom_gpu package, which {} cannot import; {}",
                    in_quotes(python_command("").front()), kInstallPackage));
  }
  if (!faults->empty()) throw InputError(printable(faults->front()));
}

}  // namespace headroom
