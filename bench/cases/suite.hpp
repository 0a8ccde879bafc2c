#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "bench/cases/sweep.hpp"

namespace headroom {

inline constexpr std::string_view kDefaultSuite = "quick";

struct Suite {
  std::string description;
  std::vector<Sweep> sweeps;
};

std::vector<std::string_view> built_in_suite_names();

/// A built-in suite or a file. Throws InputError with the file, the place and the cause.
Suite load_suite(std::string_view name_or_file);
Suite parse_suite(std::string_view text, const std::string& source);

/// A suite that expands to exactly these cases. It is how `headroom run` hands them to a worker.
std::string to_suite_text(std::span<const Case> cases);

}  // namespace headroom
