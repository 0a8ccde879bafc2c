#include "analysis/read/mend.hpp"

#include <algorithm>
#include <optional>

#include <fmt/core.h>

#include "analysis/json/document.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"
#include "analysis/text/quantity.hpp"

namespace headroom {
namespace {

using Outcome = MendedValue::Outcome;

constexpr bool is_space(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }
constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_numeric(char c) {
  return is_digit(c) || c == '.' || c == '-' || c == '+' || c == 'e' || c == 'E';
}
constexpr bool is_plain(char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; }
constexpr bool ends_word(char c) {
  return is_space(c) || c == ',' || c == ':' || c == '"' || c == '{' || c == '}' || c == '[' || c == ']';
}

/// As C libraries print them: "NaN", "-nan", "-nan(ind)", "inf", "-Infinity", "1.#INF00e+000".
bool is_non_finite(std::string_view word) {
  if (word.starts_with('-') || word.starts_with('+')) word.remove_prefix(1);
  const std::string lower = lower_case(word.substr(0, 12));
  return lower == "nan" || lower == "inf" || lower == "infinity" || lower.starts_with("nan(") ||
         lower.starts_with("1.#");
}

/// Only a number with an exponent of three digits, such as 1e999, can be too large for a double.
bool overflows(std::string_view number) {
  const std::size_t exponent = number.find_last_of("eE");
  return exponent != std::string_view::npos && number.size() - exponent > 3 && !to_number(number);
}

bool starts_with_escape(std::string_view text) {
  if (text.size() < 2) return false;
  if (text[1] != 'u') return std::string_view("\"\\/bfnrt").find(text[1]) != std::string_view::npos;
  return text.size() >= 6 &&
         text.substr(2, 4).find_first_not_of("0123456789abcdefABCDEF") == std::string_view::npos;
}

class Mender {
 public:
  explicit Mender(std::string_view text)
      : text_(text.substr(0, kMaxValueBytes)), clipped_(text.size() > text_.size()) {}

  MendedValue run() {
    value_.outcome = copy_value();
    value_.length = at_;
    if (value_.outcome == Outcome::cut_short && clipped_) {
      throw InputError(fmt::format("one row is larger than the limit of {} MiB", kMaxValueBytes >> 20U));
    }
    return std::move(value_);
  }

 private:
  /// The state at the start of a line, to go back to if it proves to be a log line.
  struct Line {
    std::size_t at;
    std::size_t json_size;
    std::size_t depth;
    Repairs repairs;
  };

  Outcome copy_value() {
    while (at_ < text_.size()) {
      if (is_space(text_[at_])) {
        if (text_[at_++] == '\n') line_ = Line{at_, value_.json.size(), depth_, value_.repairs};
      } else if (!copy_token() && !drop_line()) {
        return at_ == text_.size() ? Outcome::cut_short : Outcome::not_json;
      } else if (depth_ == 0) {
        return Outcome::whole;
      }
    }
    return Outcome::cut_short;
  }

  bool copy_token() {
    const char c = text_[at_];
    if (c == '"') return copy_string();
    if (!ends_word(c)) return copy_word();
    if (c == '{' || c == '[') {
      if (++depth_ > kMaxJsonDepth) throw InputError(fmt::format("it nests over {} deep", kMaxJsonDepth));
    } else if (depth_ == 0) {
      return false;
    } else if (c == '}' || c == ']') {
      --depth_;
      if (value_.json.back() == ',') {
        value_.json.back() = ' ';
        ++value_.repairs.trailing_commas;
      }
    }
    value_.json += text_[at_++];
    return true;
  }

  bool copy_word() {
    const std::string_view word = take_while([](char c) { return !ends_word(c); });
    const bool numeric =
        (is_digit(word[0]) || word[0] == '-') && std::all_of(word.begin(), word.end(), is_numeric);
    if (numeric ? overflows(word) : is_non_finite(word)) {
      value_.json += "null";
      ++value_.repairs.non_finite_numbers;
    } else if (numeric || word == "true" || word == "false" || word == "null") {
      value_.json += word;
    } else {
      return false;
    }
    value_.json += ' ';  // Two words must not run together into one.
    return true;
  }

  bool copy_string() {
    value_.json += text_[at_++];
    while (true) {
      value_.json += take_while(is_plain);
      if (at_ == text_.size()) return false;
      if (text_[at_] == '"') break;
      copy_special_character();
    }
    value_.json += text_[at_++];
    return true;
  }

  void copy_special_character() {
    const std::string_view rest = text_.substr(at_);
    const auto byte = static_cast<unsigned char>(rest.front());
    const std::size_t length = byte == '\\' ? (starts_with_escape(rest) ? 2 : 0)
                               : byte < ' ' ? 0
                                            : utf8_length(rest);
    if (length > 0) {
      value_.json += rest.substr(0, length);
      at_ += length;
      return;
    }
    ++at_;
    if (rest.starts_with("\r\n")) return;  // The file's line ends are no part of a message.
    value_.json += fmt::format("\\u{:04x}", byte);
    ++value_.repairs.bad_characters;
  }

  /// A line that starts like data is damaged data, and dropping it would change the result unnoticed.
  bool drop_line() {
    if (!line_) return false;
    const std::string_view line = text_.substr(line_->at, text_.find('\n', line_->at) - line_->at);
    const std::string_view content = trimmed(line);
    if (content.empty() || content.front() == '"' || content.front() == '}') return false;
    at_ = line_->at + line.size();
    depth_ = line_->depth;
    value_.json.resize(line_->json_size);
    value_.repairs = line_->repairs;
    ++value_.repairs.foreign_lines;
    return true;
  }

  template <typename Predicate>
  std::string_view take_while(Predicate wanted) {
    const std::size_t start = at_;
    while (at_ < text_.size() && wanted(text_[at_])) ++at_;
    return text_.substr(start, at_ - start);
  }

  std::string_view text_;
  bool clipped_;
  std::size_t at_ = 0;
  std::size_t depth_ = 0;
  std::optional<Line> line_;
  MendedValue value_;
};

}  // namespace

Repairs& Repairs::operator+=(const Repairs& other) {
  foreign_lines += other.foreign_lines;
  non_finite_numbers += other.non_finite_numbers;
  bad_characters += other.bad_characters;
  trailing_commas += other.trailing_commas;
  return *this;
}

std::vector<std::string> Repairs::describe() const {
  std::vector<std::string> phrases;
  if (foreign_lines > 0) phrases.push_back(fmt::format("skipped {}", counted(foreign_lines, "log line")));
  if (non_finite_numbers > 0) {
    phrases.push_back(
        fmt::format("read {} as unknown", counted(non_finite_numbers, "NaN or infinite value")));
  }
  if (bad_characters > 0) {
    phrases.push_back(fmt::format("escaped {} in strings", counted(bad_characters, "raw character")));
  }
  if (trailing_commas > 0)
    phrases.push_back(fmt::format("dropped {}", counted(trailing_commas, "trailing comma")));
  return phrases;
}

MendedValue mend_value(std::string_view text) { return Mender(text).run(); }

}  // namespace headroom
