#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace CLI {  // NOLINT(readability-identifier-naming): CLI11's own name.
class App;
}

namespace headroom {

using Arguments = std::span<const std::string>;

/// One command's options, parsed by CLI11, whose header is too slow to compile once for each command.
/// Every target must outlive `parse()`.
class CommandLine {
 public:
  /// Called with each value of an option. An InputError that it throws gets the option's name in front.
  using Handler = std::function<void(const std::string&)>;

  CommandLine(const std::string& name, const std::string& summary, const std::string& examples);
  CommandLine(const CommandLine&) = delete;
  CommandLine& operator=(const CommandLine&) = delete;
  ~CommandLine();

  /// The heading in the help for the options that follow. Under an empty one they are hidden.
  void section(std::string heading) { section_ = std::move(heading); }

  void flag(const std::string& names, const std::string& help, bool& target);
  void option(const std::string& names, const std::string& placeholder, const std::string& help,
              Handler handler);
  void option(const std::string& names, const std::string& placeholder, const std::string& help,
              std::string& target);
  /// An option that names a file or a folder to write. An empty name, as from a shell variable that is not
  /// set, is refused.
  void path(const std::string& names, const std::string& placeholder, const std::string& help,
            std::string& target);
  /// An option that takes several words, or the positional arguments if `name` has no dashes.
  void words(const std::string& name, const std::string& help, std::vector<std::string>& target);

  /// Everything after `--`, untouched.
  void command(std::vector<std::string>& target) { command_ = &target; }

  /// Answers --help and --version, and then returns false. Throws InputError.
  [[nodiscard]] bool parse(Arguments arguments);

 private:
  std::unique_ptr<CLI::App> app_;
  std::string section_ = "Options";
  std::vector<std::string>* command_ = nullptr;
};

}  // namespace headroom
