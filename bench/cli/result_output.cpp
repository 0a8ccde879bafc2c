#include "bench/cli/result_output.hpp"

#include <iostream>
#include <new>

#include <fmt/core.h>

#include "analysis/present/result_table.hpp"
#include "analysis/result/output_file.hpp"
#include "analysis/result/write.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"
#include "analysis/text/quantity.hpp"
#include "bench/cli/commands.hpp"
#include "bench/runner/worker.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {

void declare_format(CommandLine& line, const std::string& help, bool& as_json) {
  line.option("--format", "text|json", help, [&as_json](const std::string& name) {
    as_json = require_name("format", name, std::array<std::string_view, 2>{"text", "json"}) == 1;
  });
}

void declare_timeout(CommandLine& line, const std::string& help,
                     const std::function<void(Seconds)>& handler) {
  line.option("--timeout", "TIME", help, [handler](const std::string& text) {
    const double seconds = parse_seconds(text);
    if (seconds == 0) throw InputError("it must be more than 0");
    handler(Seconds(seconds));
  });
}

void declare_recording(CommandLine& line, RecordSettings& settings) {
  line.flag("--no-cache", "turn off PyTorch's and JAX's caches, so that each tensor is an allocation",
            settings.no_cache);
  line.flag("--no-torch-cache", "turn off PyTorch's cache alone", settings.no_torch_cache);
}

void require_usable(const std::string& path, std::span<const std::string> inputs) {
  if (path.empty()) return;
  require_not_an_input(path, inputs);
  require_writable(path);
}

void require_page_path(const std::string& path, std::span<const std::string> inputs) {
  // One name too few after -o, and a result would be overwritten.
  if (lower_case(path).ends_with(".json"))
    throw InputError(
        fmt::format("-o names the HTML page to write, and {} looks like a result", in_quotes(path)));
  require_usable(path, inputs);
}

void save_page(const std::string& path, const std::string& page) {
  save_file(path, [&](std::ostream& out) { out << page; });
  if (!is_standard_output(path)) std::cerr << "Wrote " << printable(path) << '\n';
}

int exit_code_of(const Result& result) { return any_failed(result) ? kExitFinding : kExitOk; }

int exit_code_after(const std::string& speaker, const std::function<int()>& action) {
  try {
    return action();
  } catch (const WorkerRefusal& refusal) {
    return refusal.exit_code;
  } catch (const std::bad_alloc&) {
    std::cerr
        << speaker
        << ": the host ran out of memory; give the process more, or give it fewer cases or smaller files\n";
    return kExitUnavailable;
  } catch (const std::exception& error) {
    std::cerr << speaker << ": " << printable(error.what()) << '\n';
    return dynamic_cast<const InputError*>(&error) != nullptr ? kExitBadInput : kExitUnavailable;
  }
}

void ResultOutput::declare(CommandLine& line, const std::string& path_help) {
  line.section("Output");
  line.path("-o,--output", "FILE", path_help + "; - is standard output", path);
  declare_format(line, "what to print: a table, or the result file", as_json);
}

int ResultOutput::print(const Result& result) const {
  // Where the file itself went to standard output, a table after it would spoil it.
  if (!is_standard_output(path)) (as_json ? write_result : print_result)(result, std::cout);
  return exit_code_of(result);
}

}  // namespace headroom
