#pragma once

// What the reader knows apart from any one config. It is kept as data, in the JSON files of this folder.

#include "analysis/json/document.hpp"

namespace headroom {

/// The keys that a model type's code supplies where a config leaves them out. None for an unknown type.
std::optional<JsonValue> defaults_of_model_type(std::string_view type);

/// Whether a word in the key's name suggests that it changes attention.
bool bears_on_attention(std::string_view key);

/// Whether the key is known to change neither an attention call nor its cache, whatever its name suggests.
bool is_harmless_key(std::string_view key);

/// For a key that is known and not modelled: the note that says what is left out.
std::optional<std::string> left_out_note(std::string_view key);

}  // namespace headroom
