#pragma once

// The axes of a case. Each is one entry in axes.cpp, and its flag, suite key, part of the name, `params`
// entry and help text all follow from that.

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "analysis/text/names.hpp"
#include "bench/cases/case.hpp"

namespace headroom {

/// One parsed value of one axis.
struct Setting {
  ParamValue value;
  std::function<void(Case&)> apply;
};

/// The cases on which an axis has an effect. The others keep its default.
struct Reach {
  std::string_view description = "every case";
  bool (*includes)(const Case&) = [](const Case&) { return true; };
};

/// What an axis has whose values may be files. Its `param` must be one of `kFileParams`.
struct AxisFiles {
  FileParam param;
  bool (*may_be_path)(std::string_view value);
  std::string (*path_in)(const Case&);  ///< Empty for a built-in value.
};

struct Axis {
  std::string_view key;     ///< As a suite and `params` spell it: "q_len".
  std::string placeholder;  ///< For the help: "N", or the choices.
  std::string_view help;
  Reach reach;
  bool is_size = false;  ///< Whether its values are counts, which may be given as a range.
  bool always_named = false;
  std::optional<AxisFiles> files;

  std::function<Setting(std::string_view)> parse;  ///< Throws InputError.
  /// For text that stands for several values, such as `all`. It gives none for any other text.
  std::function<std::vector<Setting>(std::string_view)> parse_several;
  std::function<ParamValue(const Case&)> value;
  std::function<ParamValue(const Case&)> default_value;

  /// The one value or the several that some text stands for. Throws InputError.
  [[nodiscard]] std::vector<Setting> parse_all(std::string_view text) const;
  /// "--q-len".
  [[nodiscard]] std::string flag() const;
  [[nodiscard]] bool is_named(const Case& c) const { return always_named || value(c) != default_value(c); }
  /// The file that a case's value is from. Empty if there is none.
  [[nodiscard]] std::string path(const Case& c) const { return files ? files->path_in(c) : ""; }
};

/// In the order of a case's name.
std::span<const Axis> axes();
Names axis_keys();

/// An axis's place in `axes()`. Throws InputError, with a suggestion.
std::size_t axis_index(std::string_view key);

}  // namespace headroom
