#pragma once

// The options of `headroom find`.

#include "analysis/search/search.hpp"
#include "bench/cases/command_line.hpp"
#include "bench/process/recorded_run.hpp"

namespace headroom {

struct SecondAxis {
  std::string name;
  std::vector<int64_t> values;
};

struct FindSettings {
  std::vector<std::string> axis_texts;  ///< As they were typed: "context=1..8M".
  std::string step_size = "1";
  std::optional<int> rungs;
  std::optional<int64_t> max_trials;
  std::vector<GpuLimits> gpus;
  bool predict = false;
  bool confirm = false;
  bool speed = false;
  bool as_json = false;
  bool resume = false;
  std::string output;
  Seconds timeout{120};
  RecordSettings recording;
  std::vector<std::string> command;

  void declare(CommandLine& line);

  /// Throws InputError if there is no axis, or if two options do not go together.
  void check() const;

  [[nodiscard]] SearchRange range() const { return SearchRange::parse(axis_texts.front(), step_size); }
  [[nodiscard]] std::optional<SecondAxis> second_axis() const;

  /// `defaults`, with what the user chose in their place.
  [[nodiscard]] SearchOptions or_else(SearchOptions defaults) const;
};

}  // namespace headroom
