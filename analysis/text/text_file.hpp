#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace headroom {

/// A file's text as UTF-8, with no byte-order mark.
struct TextFile {
  std::string text;
  std::string converted_from;  ///< "UTF-16" or "UTF-8 with a byte-order mark". Empty for plain UTF-8.
};

TextFile decode_text(std::string bytes);

/// Whether a word that is no built-in name was meant as a path, and is not a misspelt name.
bool names_a_file(const std::filesystem::path& word);

/// Reads a file or a pipe. Throws InputError if it is unreadable or holds more than `max_bytes`.
TextFile read_text_file(const std::filesystem::path& path, std::int64_t max_bytes);

}  // namespace headroom
