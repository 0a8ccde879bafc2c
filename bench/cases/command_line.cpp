#include "bench/cases/command_line.hpp"

#include <algorithm>
#include <iostream>

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"
#include "bench/cases/build_info.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {
namespace {

/// For the first unknown option that is near one in the help.
std::optional<std::string> suggestion_in(const CLI::App& app) {
  std::vector<std::string_view> names;
  for (const CLI::Option* option : app.get_options()) {
    if (!option->get_group().empty()) append(names, option->get_lnames());
  }
  for (const std::string& word : app.remaining()) {
    const std::string flag = word.substr(0, word.find('='));
    if (!flag.starts_with("--") || flag == "--") continue;
    const auto longer = std::find_if(names.begin(), names.end(),
                                     [&](std::string_view name) { return name.starts_with(flag.substr(2)); });
    if (const auto guess = longer != names.end() ? *longer : nearest_name(flag.substr(2), names))
      return fmt::format("unknown option {}; did you mean --{}?", in_quotes(flag), *guess);
  }
  return std::nullopt;
}

}  // namespace

CommandLine::CommandLine(const std::string& name, const std::string& summary, const std::string& examples)
    : app_(std::make_unique<CLI::App>(summary, name)) {
  constexpr std::size_t kHelpColumn = 34;
  app_->get_formatter()->column_width(kHelpColumn);
  app_->set_version_flag("--version", version_line(), "print the version and the build");
  app_->set_help_flag("-h,--help", "print this help");
  app_->footer("Examples:\n" + examples);
}

CommandLine::~CommandLine() = default;

void CommandLine::flag(const std::string& names, const std::string& help, bool& target) {
  app_->add_flag(names, target, help)->group(section_);
}

void CommandLine::option(const std::string& names, const std::string& placeholder, const std::string& help,
                         Handler handler) {
  const auto handle_all = [names, handler = std::move(handler)](const CLI::results_t& values) {
    try {
      for (const std::string& value : values) handler(value);
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", names.substr(names.find("--")), error.what()));
    }
    return true;
  };
  app_->add_option(names, handle_all, help)->option_text(placeholder)->take_all()->group(section_);
}

void CommandLine::option(const std::string& names, const std::string& placeholder, const std::string& help,
                         std::string& target) {
  option(names, placeholder, help, [&target](const std::string& value) { target = value; });
}

void CommandLine::path(const std::string& names, const std::string& placeholder, const std::string& help,
                       std::string& target) {
  option(names, placeholder, help, [&target](const std::string& value) {
    if (value.empty()) throw InputError("the name is empty");
    target = value;
  });
}

void CommandLine::words(const std::string& name, const std::string& help, std::vector<std::string>& target) {
  app_->add_option(name, target, help)->type_name("")->group(section_);
}

bool CommandLine::parse(Arguments arguments) {
  if (const auto dashes = std::find(arguments.begin(), arguments.end(), "--");
      command_ != nullptr && dashes != arguments.end()) {
    command_->assign(dashes + 1, arguments.end());
    arguments = {arguments.begin(), dashes};
  }
  try {
    app_->parse(
        std::vector<std::string>(arguments.rbegin(), arguments.rend()));  // CLI11 takes them reversed.
  } catch (const CLI::CallForHelp&) {
    std::cout << app_->help();
    return false;
  } catch (const CLI::CallForVersion& version) {
    std::cout << version.what() << '\n';
    return false;
  } catch (const CLI::ParseError& error) {
    const std::vector<std::string> strays = app_->remaining();
    if (command_ != nullptr && command_->empty() && !strays.empty() && !strays.front().starts_with('-'))
      throw InputError(fmt::format("{} is no option; put -- before a command, and commas between values",
                                   in_quotes(strays.front())));
    if (const auto suggestion = suggestion_in(*app_))
      throw InputError(fmt::format("{} See {} --help", *suggestion, app_->get_name()));
    throw InputError(fmt::format("{}; see {} --help", printable(error.what()), app_->get_name()));
  }
  return true;
}

}  // namespace headroom
