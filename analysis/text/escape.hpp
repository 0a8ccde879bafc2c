#pragma once

// Names and messages come from users' files. These keep them text wherever they are shown.

#include <span>
#include <string>
#include <string_view>

namespace headroom {

/// For a terminal: control characters, direction overrides and invalid UTF-8 become `\x1b` and the like.
std::string printable(std::string_view text);

/// Printable, in single quotes, and shortened if long: a user's value inside a message.
std::string in_quotes(std::string_view text);

/// At most `width` characters, with the middle left out: the two ends of a long name tell the most.
std::string shortened(std::string_view text, std::size_t width);

/// With a backslash before each character that is in `special`.
std::string with_backslashes(std::string_view text, std::string_view special);

/// One word of a Bash command line, on one line.
std::string shell_word(std::string_view text);
std::string shell_line(std::span<const std::string> words);

/// Markdown that renders as this text, in a paragraph or a table cell, and mentions nobody.
std::string markdown_text(std::string_view text);

/// A Markdown code span that holds this text. A table cell needs its bars escaped even there.
std::string markdown_code(std::string_view text, bool in_table = false);

/// How many bytes the character at the start of `text` takes, or 0 if it is not valid UTF-8.
std::size_t utf8_length(std::string_view text);

/// How many characters `text` holds.
std::size_t character_count(std::string_view text);

}  // namespace headroom
