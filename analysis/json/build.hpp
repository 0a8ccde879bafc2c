#pragma once

// For the few source files that write JSON. Never include this from a header: it is slow to compile.

#include <optional>
#include <string>

#include <nlohmann/json.hpp>

namespace headroom {

using Json = nlohmann::ordered_json;

/// Sets a key, unless its value is unknown or empty.
template <typename T>
void put(Json& object, const char* key, const std::optional<T>& value) {
  if (value) object[key] = *value;
}
template <typename Container>
void put(Json& object, const char* key, Container values) {
  if (!values.empty()) object[key] = std::move(values);
}

/// An object with room for `keys` members. An ordered object copies all its values whenever it grows.
inline Json object_for(std::size_t keys) {
  Json::object_t object;
  object.reserve(keys);
  return object;
}

/// Compact JSON. Invalid UTF-8, as a crashing driver may hand us, is replaced and is no error.
inline std::string dump(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace headroom
