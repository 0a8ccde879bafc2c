#pragma once

// JSON text to a tree. The parser is RapidJSON's, set to accept comments, trailing commas, NaN and Infinity.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace headroom {

inline constexpr std::size_t kMaxJsonDepth = 64;
inline constexpr std::size_t kMaxJsonKeys = 4096;  ///< In one object.

enum class JsonType { null, boolean, integer, real, string, array, object };

struct JsonNode {
  JsonType type = JsonType::null;
  std::string key;   ///< If it is a member of an object.
  std::string text;  ///< A string's contents, or any other scalar as it was written.
  std::vector<JsonNode> children;
};

struct SyntaxError {
  enum class Kind { in_string, number_too_big, other };

  std::size_t offset = 0;
  Kind kind = Kind::other;
  std::string_view message;
};

struct ParsedJson {
  JsonNode root;                       ///< After an error, whatever had been read before it.
  std::size_t length = 0;              ///< How many bytes the value takes.
  std::size_t non_finite_numbers = 0;  ///< Each is read as null.
  std::optional<SyntaxError> error;
};

/// Parses the value at the start of `text`, and ignores what follows. Throws InputError past a limit above.
ParsedJson parse_first_value(std::string_view text);

/// Parses a whole text. Throws InputError for a syntax error too, and for a key that an object repeats.
JsonNode parse_json(std::string_view text, std::size_t most_keys = kMaxJsonKeys);

}  // namespace headroom
