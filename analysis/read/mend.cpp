#include "analysis/read/mend.hpp"

#include <fmt/core.h>

#include "analysis/text/names.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {
namespace {

/// A control character, a stray backslash or a byte of Latin-1.
void escape_character(std::string& text, std::size_t at) {
  const bool is_line_end = text.compare(at, 2, "\r\n") == 0;  // Windows' line ends are no part of a message.
  text.replace(at, is_line_end ? 2 : 1, fmt::format("\\u{:04x}", is_line_end ? '\n' : text[at] & 0xFF));
}

/// As C libraries print them: "-nan", "nan(ind)", "inf", "1.#INF00e+000", or a number as large as 1e999.
bool replace_non_finite_number(std::string& text, const SyntaxError& error) {
  const std::size_t at = error.offset;
  constexpr const char* kSeparators = " \t\r\n,:\"[]{}";
  const std::size_t start = at == 0 ? 0 : text.find_last_of(kSeparators, at - 1) + 1;
  const std::string word = lower_case(text.substr(start, text.find_first_of(kSeparators, at) - start));
  const std::string bare = word.substr(word.starts_with('-') || word.starts_with('+') ? 1 : 0);
  const bool is_printed_so = bare == "nan" || bare == "inf" || bare == "infinity" ||
                             bare.starts_with("nan(") || bare.starts_with("1.#");
  if (!is_printed_so && error.kind != SyntaxError::Kind::number_too_big) return false;
  text.replace(start, word.size(), "null");
  return true;
}

/// A line that starts like data is damaged data, and dropping it would change the result unnoticed.
bool drop_log_line(std::string& text, std::size_t at) {
  const std::size_t start = at == 0 ? std::string::npos : text.rfind('\n', at - 1);
  if (start == std::string::npos) return false;
  const std::size_t length = text.find('\n', at) - start;
  const std::size_t first = text.find_first_not_of(" \t\r,:[{", start + 1);
  if (first == std::string::npos || std::string_view("\"}]\n").find(text[first]) != std::string_view::npos)
    return false;
  text.erase(start, length);
  return true;
}

bool repair(std::string& text, const SyntaxError& error, Repairs& repairs) {
  if (error.offset >= text.size()) return false;
  if (error.kind == SyntaxError::Kind::in_string) {
    escape_character(text, error.offset);
    ++repairs.bad_characters;
  } else if (replace_non_finite_number(text, error)) {
    ++repairs.non_finite_numbers;
  } else if (drop_log_line(text, error.offset)) {
    ++repairs.log_lines;
  } else {
    return false;
  }
  return true;
}

}  // namespace

ParsedJson parse_and_mend(std::string_view text, Repairs& total) {
  // Where the value ends is not known until it has been parsed, so the copy under repair grows as needed.
  constexpr std::size_t kLookAhead = 8192;
  std::string copy(text.substr(0, 2 * kLookAhead));
  std::size_t copied = copy.size();
  Repairs repairs = total;
  for (int attempt = 0;; ++attempt) {
    ParsedJson parsed = parse_first_value(copy);
    const std::size_t stop = parsed.error ? parsed.error->offset : parsed.length;
    if (stop > kMaxValueBytes)
      throw InputError(fmt::format("one row is larger than the limit of {} MiB", kMaxValueBytes >> 20U));
    if (parsed.error && stop + kLookAhead > copy.size() && copied < text.size()) {
      copy += text.substr(copied, copied);
      copied = std::min(2 * copied, text.size());
    } else if (!parsed.error || attempt > kMaxRepairs || !repair(copy, *parsed.error, repairs)) {
      parsed.length = copied - std::min(copy.size() - stop, copied);
      repairs.non_finite_numbers += parsed.non_finite_numbers;
      if (!parsed.error) total = repairs;
      return parsed;
    }
  }
}

}  // namespace headroom
