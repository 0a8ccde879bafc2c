#include "bench/cases/csv_cells.hpp"

#include <cstdint>
#include <limits>

#define CSV_IO_NO_THREAD
#include <csv.h>

#include "analysis/text/names.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {
namespace {

/// The library's reader fixes its columns when it is compiled, so its quoting rules are used without it.
template <char Separator>
std::vector<std::string> cells_between(std::string line) {
  using Quoting = io::double_quote_escape<Separator, '"'>;
  std::vector<std::string> cells;
  for (char* next = line.data(); next != nullptr;) {
    char* begin = next;
    char* end = begin + (Quoting::find_next_column_end(begin) - begin);
    next = *end != '\0' ? end + 1 : nullptr;
    io::trim_chars<' ', '\t'>::trim(begin, end);
    Quoting::unescape(begin, end);
    if (Separator != ' ' || begin != end) cells.emplace_back(trimmed({begin, end}));
  }
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

}  // namespace

std::vector<std::string> csv_cells(std::string_view line, char separator) try {
  switch (separator) {
    case ';': return cells_between<';'>(std::string(line));
    case '\t': return cells_between<'\t'>(std::string(line));
    case '|': return cells_between<'|'>(std::string(line));
    case ' ': return cells_between<' '>(std::string(line));
    default: return cells_between<','>(std::string(line));
  }
} catch (const io::error::escaped_string_not_closed&) {
  throw InputError("a quote is not closed");
}

}  // namespace headroom
