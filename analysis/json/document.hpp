#pragma once

// Reading JSON with errors that name the file and the place: "suite.json: cases[2].batch: expected ...".

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "analysis/text/names.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {

inline constexpr std::size_t kMaxJsonDepth = 64;
inline constexpr std::size_t kMaxJsonKeys = 4096;  ///< In one object.

class JsonDocument;

/// A value in a document, valid while the document lives. Asking for the wrong type throws InputError.
class JsonValue {
 public:
  enum class Type { null, boolean, integer, real, string, array, object };

  [[nodiscard]] Type type() const;
  [[nodiscard]] bool is(Type wanted) const { return type() == wanted; }
  [[nodiscard]] bool is_number() const { return is(Type::integer) || is(Type::real); }

  /// The key that this value has in its object.
  [[nodiscard]] std::string_view key() const { return key_; }

  /// T is bool, int, int64_t, double or std::string. A number may be written as a string, and null is NaN.
  template <typename T>
  [[nodiscard]] T as() const;

  /// A string's text, or any other scalar as JSON spells it.
  [[nodiscard]] std::string spelling() const;

  [[nodiscard]] std::vector<JsonValue> items() const;
  [[nodiscard]] std::vector<JsonValue> members() const;

  /// A member of an object. One that is null counts as absent.
  [[nodiscard]] std::optional<JsonValue> find(std::string_view key) const;
  [[nodiscard]] JsonValue at(std::string_view key) const;

  template <typename T>
  [[nodiscard]] std::optional<T> get(std::string_view key) const {
    const auto member = find(key);
    return member ? std::optional<T>(member->as<T>()) : std::nullopt;
  }
  template <typename T>
  [[nodiscard]] T get(std::string_view key, T otherwise) const {
    return get<T>(key).value_or(std::move(otherwise));
  }

  /// The items or members under `key`, and none if it is absent.
  [[nodiscard]] std::vector<JsonValue> items(std::string_view key) const;
  [[nodiscard]] std::vector<JsonValue> members(std::string_view key) const;

  /// The members, each with its key's place among `names`, as `require_name` finds it. Throws InputError for
  /// an unknown key, and for two spellings of one.
  [[nodiscard]] std::vector<std::pair<std::size_t, JsonValue>> members_among(std::string_view kind,
                                                                             Names names) const;

  /// Throws InputError with this value's place before the cause.
  [[noreturn]] void fail(std::string_view cause) const;

  /// Calls `parse`, and puts this value's place before any InputError that it throws.
  template <typename Parse>
  auto blaming(Parse parse) const {
    try {
      return parse();
    } catch (const InputError& error) {
      fail(error.what());
    }
  }

 private:
  friend class JsonDocument;
  JsonValue(const JsonDocument* document, const nlohmann::ordered_json* node, std::string_view key = {})
      : document_(document), node_(node), key_(key) {}

  const JsonDocument* document_;
  const nlohmann::ordered_json* node_;
  std::string_view key_;
};

template <>
bool JsonValue::as<bool>() const;
template <>
int JsonValue::as<int>() const;
template <>
std::int64_t JsonValue::as<std::int64_t>() const;
template <>
double JsonValue::as<double>() const;
template <>
std::string JsonValue::as<std::string>() const;

class JsonDocument {
 public:
  /// A key that a person repeats is a mistake. Google Benchmark repeats one when a counter has its name.
  enum class RepeatedKeys { refuse, first_wins };

  /// Parses JSON that may have comments. `source` starts every error. Throws InputError.
  JsonDocument(std::string_view text, std::string source, RepeatedKeys repeated = RepeatedKeys::refuse);
  /// Reads a file that a person wrote: a suite, a budget, a model's config. It may have trailing commas too.
  explicit JsonDocument(const std::filesystem::path& path);
  JsonDocument(const JsonDocument&) = delete;
  JsonDocument& operator=(const JsonDocument&) = delete;
  ~JsonDocument();

  [[nodiscard]] JsonValue root() const { return {this, root_.get()}; }

 private:
  friend class JsonValue;
  std::string source_;
  std::unique_ptr<nlohmann::ordered_json> root_;
};

/// `text` as a JSON string, quotes included.
std::string json_string(std::string_view text);

}  // namespace headroom
