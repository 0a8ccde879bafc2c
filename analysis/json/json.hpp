#pragma once

// Writing JSON. An object is a list of its members:
//
//   Json{{"name", row.name}, {"fallbacks", row.fallbacks}, {"notes", unless_empty(row.notes)}}.text()
//
// A member whose value is an empty optional is left out, so what is unknown is never written as zero.

#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

namespace headroom {

/// The text of one JSON value, on one line.
class Json {
 public:
  struct Member;
  using Members = std::vector<Member>;

  /// No value, which an object leaves out.
  Json() = default;
  Json(std::initializer_list<Member> members);
  Json(const Members& members);

  /// A scalar, an optional, a variant, a container, an enum that has a `to_string`, or a type that has a
  /// `to_json`.
  template <typename T>
  Json(const T& value);

  /// From text that is JSON already.
  static Json raw(std::string text);

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  void write(double number);
  void write(std::string_view string);
  void append(const Json& item);

  std::string text_;
};

struct Json::Member {
  std::string_view key;
  Json value;
};

template <typename T>
Json::Json(const T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    text_ = value ? "true" : "false";
  } else if constexpr (std::is_integral_v<T>) {
    text_ = std::to_string(value);
  } else if constexpr (std::is_enum_v<T>) {
    write(to_string(value));
  } else if constexpr (requires { write(value); }) {
    write(value);
  } else if constexpr (requires { value.has_value(); }) {
    if (value) *this = Json(*value);
  } else if constexpr (requires { value.valueless_by_exception(); }) {
    *this = std::visit([](const auto& held) { return Json(held); }, value);
  } else if constexpr (requires { value.begin()->second; }) {
    Members members;
    for (const auto& [key, item] : value) members.push_back({key, item});
    *this = Json(members);
  } else if constexpr (requires { value.begin(); }) {
    text_ = "[]";
    for (const auto& item : value) append(item);
  } else {
    *this = to_json(value);
  }
}

inline Json or_null(const Json& value) { return value.text().empty() ? Json::raw("null") : value; }
Json unless_empty(const auto& values) { return values.empty() ? Json() : Json(values); }
inline Json text_or_null(const std::string& text) { return or_null(unless_empty(text)); }

}  // namespace headroom
