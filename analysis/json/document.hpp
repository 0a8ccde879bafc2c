#pragma once

// Reading JSON with errors that name the file and the place: "suite.json: cases[2].batch: expected ...".

#include <cstdint>
#include <filesystem>

#include "analysis/json/parse.hpp"
#include "analysis/text/names.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {

class JsonDocument;

/// A value in a document, valid while the document lives. Asking for the wrong type throws InputError.
class JsonValue {
 public:
  using Type = JsonType;

  JsonValue(const JsonDocument& document, const JsonNode& node) : document_(&document), node_(&node) {}

  [[nodiscard]] bool is(Type wanted) const { return node_->type == wanted; }
  [[nodiscard]] bool is_number() const { return is(Type::integer) || is(Type::real); }

  /// The key that this value has in its object.
  [[nodiscard]] std::string_view key() const { return node_->key; }

  /// T is bool, int, int64_t, double or std::string. A number may be written as a string, and null is NaN.
  template <typename T>
  [[nodiscard]] T as() const {
    T value{};
    read(value);
    return value;
  }

  /// The position of this string among `names`, as an enum or an index.
  template <typename Enum>
  [[nodiscard]] Enum as_one_of(Names names) const {
    const auto name = as<std::string>();
    return static_cast<Enum>(blaming([&] { return require_name(key(), name, names); }));
  }

  /// A string's contents, or any other scalar as JSON spells it.
  [[nodiscard]] std::string spelling() const;

  [[nodiscard]] std::vector<JsonValue> items() const { return children(Type::array, "a list"); }
  [[nodiscard]] std::vector<JsonValue> members() const { return children(Type::object, "an object"); }

  /// The first member with this key. One that is null counts as absent.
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

  /// The string, items or members under `key`. They are empty if it is absent.
  [[nodiscard]] std::string text(std::string_view key) const { return get<std::string>(key, ""); }
  [[nodiscard]] std::vector<JsonValue> items(std::string_view key) const;
  [[nodiscard]] std::vector<JsonValue> members(std::string_view key) const;

  /// The members, each with its key's position among `names`, as `require_name` finds it. Throws InputError
  /// for an unknown key, and for two spellings of one key.
  [[nodiscard]] std::vector<std::pair<std::size_t, JsonValue>> members_among(std::string_view kind,
                                                                             Names names) const;

  /// Throws InputError with this value's place before the cause.
  [[noreturn]] void fail(std::string_view cause) const;

  /// Calls `parse`, and puts this value's place before any InputError that it throws.
  template <typename Parse>
  auto blaming(Parse parse) const -> decltype(parse()) {
    try {
      return parse();
    } catch (const InputError& error) {
      fail(error.what());
    }
  }

 private:
  void read(bool& value) const;
  void read(int& value) const;
  void read(std::int64_t& value) const;
  void read(double& value) const;
  void read(std::string& value) const;
  const JsonNode& expect(Type type, const char* description) const;
  [[nodiscard]] std::vector<JsonValue> children(Type type, const char* description) const;

  const JsonDocument* document_;
  const JsonNode* node_;
};

/// A parsed text. `source`, such as a file's name, starts every error about it.
class JsonDocument {
 public:
  JsonDocument(JsonNode tree, std::string source) : source_(std::move(source)), tree_(std::move(tree)) {}
  JsonDocument(std::string_view text, std::string source, std::size_t most_keys = kMaxJsonKeys);
  /// Reads a file that a person wrote: a suite, a budget or a model's config.
  explicit JsonDocument(const std::filesystem::path& path, std::size_t most_keys = kMaxJsonKeys);

  [[nodiscard]] JsonValue root() const { return {*this, tree_}; }

 private:
  friend class JsonValue;
  std::string source_;
  JsonNode tree_;
};

}  // namespace headroom
