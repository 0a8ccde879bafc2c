#include "analysis/text/escape.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/core.h>
#include <rapidjson/memorystream.h>

#include "analysis/text/names.hpp"

namespace headroom {
namespace {

bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80; }

/// C0 and C1 controls, line separators, and the characters that reorder the text around them.
bool is_control(std::string_view character) {
  return character < " " || character == "\x7f" || (character >= "\xc2\x80" && character <= "\xc2\x9f") ||
         (character > "\xe2\x80\xa7" && character < "\xe2\x80\xaf") ||
         (character > "\xe2\x81\xa5" && character < "\xe2\x81\xaa");
}

}  // namespace

std::size_t utf8_length(std::string_view text) {
  rapidjson::MemoryStream stream(text.data(), text.size());
  unsigned code_point = 0;
  return rapidjson::UTF8<>::Decode(stream, &code_point) ? stream.Tell() : 0;
}

std::size_t character_count(std::string_view text) {
  return text.size() - std::ranges::count_if(text, is_continuation);
}

std::string printable(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    const std::size_t length = utf8_length(text);
    const std::string_view character = text.substr(0, std::max<std::size_t>(length, 1));
    if (length == 0 || is_control(character)) {
      for (const char byte : character) result += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
    } else {
      result += character;
    }
    text.remove_prefix(character.size());
  }
  return result;
}

std::string in_quotes(std::string_view text) { return "'" + printable(shortened(text, 120)) + "'"; }

std::string shortened(std::string_view text, std::size_t width) {
  constexpr std::string_view kGap = "...";
  if (text.size() <= std::max(width, kGap.size() + 2)) return std::string(text);
  std::size_t head = (width - kGap.size() + 1) / 2;
  std::size_t tail = text.size() - (width - kGap.size()) / 2;
  while (head > 0 && is_continuation(text[head])) --head;
  while (tail < text.size() && is_continuation(text[tail])) ++tail;
  return fmt::format("{}{}{}", text.substr(0, head), kGap, text.substr(tail));
}

std::string with_backslashes(std::string_view text, std::string_view special) {
  std::string result;
  for (const char c : text) {
    if (special.find(c) != std::string_view::npos) result += '\\';
    result += c;
  }
  return result;
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
           std::string_view("-_./:=,+").find(c) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  if (text.find('\'') == std::string_view::npos && printable(text) == text) return fmt::format("'{}'", text);
  return fmt::format("$'{}'", printable(with_backslashes(text, "\\'")));
}

std::string shell_line(std::span<const std::string> words) { return joined(collect(words, shell_word), " "); }

std::string markdown_text(std::string_view text) {
  std::string result;
  for (const char c : with_backslashes(printable(text), "\\`*_[]<>|&~$#!")) {
    result += c;
    if (c == '@') result += "&#8288;";  // A word joiner: GitHub finds mentions after it has removed escapes.
  }
  return result;
}

std::string markdown_code(std::string_view text, bool in_table) {
  const std::string body = with_backslashes(printable(text), in_table ? "|" : "");
  std::size_t longest_run = 0;
  std::size_t run = 0;
  for (const char c : body) {
    run = c == '`' ? run + 1 : 0;
    longest_run = std::max(longest_run, run);
  }
  const char* padding = longest_run > 0 || body.empty() ? " " : "";
  return fmt::format("{0}{1}{2}{1}{0}", std::string(longest_run + 1, '`'), padding, body);
}

}  // namespace headroom
