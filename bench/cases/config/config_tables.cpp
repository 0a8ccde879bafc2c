#include "bench/cases/config/config_tables.hpp"

#include <algorithm>

#include "profiles/embedded_file.hpp"

namespace headroom {

std::span<const EmbeddedFile> config_table_files();

namespace {

JsonDocument parse_table(std::string_view stem) {
  const EmbeddedFile& file = *std::ranges::find(config_table_files(), stem, &EmbeddedFile::stem);
  return {file.text, std::string(stem)};
}

JsonValue key_table() {
  static const JsonDocument table = parse_table("other_keys");
  return table.root();
}

}  // namespace

std::optional<JsonValue> defaults_of_model_type(std::string_view type) {
  static const JsonDocument table = parse_table("model_types");
  for (const JsonValue& entry : table.root().members()) {
    if (std::ranges::count(split(entry.key(), ' '), type) > 0) return entry;
  }
  return std::nullopt;
}

bool bears_on_attention(std::string_view key) {
  const std::vector<std::string> words = split(lower_case(key), '_');
  return std::ranges::any_of(key_table().items("attention_words"), [&](const JsonValue& word) {
    return std::ranges::count(words, word.as<std::string>()) > 0;
  });
}

bool is_harmless_key(std::string_view key) {
  return std::ranges::any_of(key_table().items("harmless"), [&](const JsonValue& pattern) {
    return matches(pattern.as<std::string>(), key);
  });
}

std::optional<std::string> left_out_note(std::string_view key) {
  return key_table().at("left_out").get<std::string>(key);
}

}  // namespace headroom
