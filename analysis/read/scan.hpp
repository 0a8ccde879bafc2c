#pragma once

// Finds the parts of a result file among whatever else a program printed. Rows are parsed one at a time, so a
// file of any length needs the memory of its text and one row, and damage costs only the row that it is in.

#include <functional>
#include <string>
#include <string_view>

#include "analysis/json/document.hpp"
#include "analysis/read/mend.hpp"

namespace headroom {

struct ScanHandlers {
  /// A top-level member other than "benchmarks".
  std::function<void(std::string_view key, const JsonValue&)> member;
  /// An object in "benchmarks". Returns false if it is no row, as a line of a JSON log is not.
  std::function<bool(const JsonValue&)> row;
};

struct ScanOutcome {
  bool found_rows_key = false;
  bool cut_short = false;
  std::size_t damaged_rows = 0;
  std::string first_damage;  ///< "line 12: ...".
  Repairs repairs;
};

/// Throws InputError past a limit, and passes on what `handlers.member` throws.
ScanOutcome scan_result_text(std::string_view text, const ScanHandlers& handlers);

}  // namespace headroom
