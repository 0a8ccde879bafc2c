#include "analysis/json/document.hpp"

#include <cmath>
#include <limits>

#include <fmt/core.h>

#include "analysis/json/build.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/quantity.hpp"
#include "analysis/text/text_file.hpp"
#include "kernels/plan/arithmetic.hpp"

namespace headroom {
namespace {

constexpr int64_t kMaxWrittenFileBytes = 64 * kMiB;

/// Builds the tree from the parser's events. Unlike the library's own builder it bounds the nesting and the
/// keys, and it can refuse a repeated key.
class TreeBuilder {
 public:
  TreeBuilder(Json& root, bool refuse_repeats) : root_(root), refuse_repeats_(refuse_repeats) {}

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(int64_t value) { return add(value); }
  bool number_unsigned(uint64_t value) { return add(value); }
  bool number_float(double value, const std::string& /*spelling*/) { return add(value); }
  bool string(std::string& value) { return add(std::move(value)); }
  static bool binary(Json::binary_t& /*value*/) { return false; }
  bool start_object(std::size_t /*size*/) { return open(true); }
  bool start_array(std::size_t /*size*/) { return open(false); }

  bool key(std::string& name) {
    std::vector<std::string>& keys = open_.back().keys;
    if (keys.size() == kMaxJsonKeys)
      throw InputError(fmt::format("an object has over {} keys", kMaxJsonKeys));
    if (refuse_repeats_ && std::find(keys.begin(), keys.end(), name) != keys.end()) {
      throw InputError(fmt::format("the key {} appears twice in one object", in_quotes(name)));
    }
    keys.push_back(std::move(name));
    return true;
  }

  // An ordered object copies its values whenever it grows, so it is made once, at its final size.
  bool end_object() {
    Open& top = open_.back();
    Json::object_t object;
    object.reserve(top.keys.size());
    for (std::size_t i = 0; i < top.keys.size(); ++i) {
      object.emplace_back(std::move(top.keys[i]), std::move(top.values[i]));
    }
    open_.pop_back();
    return add(std::move(object));
  }

  bool end_array() {
    Json::array_t array = std::move(open_.back().values);
    open_.pop_back();
    return add(std::move(array));
  }

  static bool parse_error(std::size_t /*offset*/, const std::string& /*token*/,
                          const Json::exception& error) {
    const std::string_view message = error.what();
    throw InputError(printable(shortened(message.substr(message.find("] ") + 2), 240)));
  }

 private:
  struct Open {
    std::vector<std::string> keys;
    Json::array_t values;
  };

  bool open(bool is_object) {
    if (open_.size() == kMaxJsonDepth) throw InputError(fmt::format("it nests over {} deep", kMaxJsonDepth));
    constexpr std::size_t kUsualKeys = 16;
    Open& top = open_.emplace_back();
    top.keys.reserve(is_object ? kUsualKeys : 0);
    top.values.reserve(is_object ? kUsualKeys : 0);
    return true;
  }

  bool add(Json value) {
    (open_.empty() ? root_ : open_.back().values.emplace_back()) = std::move(value);
    return true;
  }

  Json& root_;
  bool refuse_repeats_;
  std::vector<Open> open_;
};

/// The path from `node` down to `target`, such as ".cases[2].batch". Worked out only when there is an error.
std::optional<std::string> path_to(const Json& node, const Json* target) {
  if (&node == target) return "";
  if (!node.is_structured()) return std::nullopt;
  for (const auto& child : node.items()) {
    if (const auto rest = path_to(child.value(), target)) {
      return (node.is_array() ? "[" + child.key() + "]" : "." + child.key()) + *rest;
    }
  }
  return std::nullopt;
}

/// Blanks each comma that ends a list or an object, so that errors keep their lines and columns. The
/// library's own lexer finds them, since it knows strings and comments.
std::string without_trailing_commas(std::string text) {
  using Input = decltype(nlohmann::detail::input_adapter(text));
  using Lexer = nlohmann::detail::lexer<Json, Input>;
  using Token = Lexer::token_type;
  Lexer lexer(nlohmann::detail::input_adapter(text), /*ignore_comments_=*/true);
  std::size_t comma_end = 0;  // Not 0 while the last token is a comma after a value.
  bool is_after_opening = false;
  for (Token token = lexer.scan(); token != Token::end_of_input && token != Token::parse_error;
       token = lexer.scan()) {
    if (comma_end > 0 && (token == Token::end_array || token == Token::end_object)) text[comma_end - 1] = ' ';
    comma_end =
        token == Token::value_separator && !is_after_opening ? lexer.get_position().chars_read_total : 0;
    is_after_opening = token == Token::begin_array || token == Token::begin_object;
  }
  return text;
}

}  // namespace

JsonDocument::JsonDocument(std::string_view text, std::string source, RepeatedKeys repeated)
    : source_(std::move(source)), root_(std::make_unique<Json>()) {
  TreeBuilder builder(*root_, repeated == RepeatedKeys::refuse);
  root().blaming([&] {
    return Json::sax_parse(text, &builder, Json::input_format_t::json, /*strict=*/true,
                           /*ignore_comments=*/true);
  });
}

JsonDocument::JsonDocument(const std::filesystem::path& path)
    : JsonDocument(without_trailing_commas(read_text_file(path, kMaxWrittenFileBytes).text), path.string()) {}

JsonDocument::~JsonDocument() = default;

void JsonValue::fail(std::string_view cause) const {
  std::string path = path_to(*document_->root_, node_).value_or("");
  if (path.starts_with('.')) path.erase(0, 1);
  std::string place;
  for (const std::string& part : {document_->source_, shortened(path, 120)}) {
    if (!part.empty()) place += printable(part) + ": ";
  }
  throw InputError(place.append(cause));
}

JsonValue::Type JsonValue::type() const {
  switch (node_->type()) {
    case Json::value_t::boolean: return Type::boolean;
    case Json::value_t::number_integer: return Type::integer;
    case Json::value_t::number_unsigned:
      return node_->get<uint64_t>() > std::numeric_limits<int64_t>::max() ? Type::real : Type::integer;
    case Json::value_t::number_float: return Type::real;
    case Json::value_t::string: return Type::string;
    case Json::value_t::array: return Type::array;
    case Json::value_t::object: return Type::object;
    default: return Type::null;
  }
}

template <>
bool JsonValue::as<bool>() const {
  if (!is(Type::boolean)) fail("expected true or false");
  return node_->get<bool>();
}

template <>
double JsonValue::as<double>() const {
  if (is_number()) return node_->get<double>();
  if (is(Type::null)) return std::numeric_limits<double>::quiet_NaN();
  const auto number = is(Type::string) ? to_number(node_->get_ref<const std::string&>()) : std::nullopt;
  if (!number) fail("expected a number");
  return *number;
}

template <>
int64_t JsonValue::as<int64_t>() const {
  if (is(Type::integer)) return node_->get<int64_t>();
  const auto number = as<double>();
  if (number != std::floor(number) || std::abs(number) > 0x1p62) fail("expected a whole number");
  return static_cast<int64_t>(number);
}

template <>
int JsonValue::as<int>() const {
  const auto number = as<int64_t>();
  if (number != static_cast<int>(number)) fail("the number is too large");
  return static_cast<int>(number);
}

template <>
std::string JsonValue::as<std::string>() const {
  if (!is(Type::string)) fail("expected a string");
  return node_->get<std::string>();
}

std::string JsonValue::spelling() const {
  if (node_->is_structured()) fail("expected a number or a string");
  return is(Type::string) ? as<std::string>() : node_->dump();
}

std::vector<JsonValue> JsonValue::items() const {
  if (!is(Type::array)) fail("expected a list");
  std::vector<JsonValue> result;
  result.reserve(node_->size());
  for (const Json& item : *node_) result.push_back({document_, &item});
  return result;
}

std::vector<JsonValue> JsonValue::members() const {
  if (!is(Type::object)) fail("expected an object");
  std::vector<JsonValue> result;
  result.reserve(node_->size());
  for (const auto& [name, value] : node_->get_ref<const Json::object_t&>()) {
    result.push_back({document_, &value, name});
  }
  return result;
}

std::optional<JsonValue> JsonValue::find(std::string_view key) const {
  if (!is(Type::object)) fail("expected an object");
  for (const auto& [name, value] : node_->get_ref<const Json::object_t&>()) {
    if (name == key && !value.is_null()) return JsonValue(document_, &value, name);
  }
  return std::nullopt;
}

JsonValue JsonValue::at(std::string_view key) const {
  const auto member = find(key);
  if (!member) fail(fmt::format("\"{}\" is missing", key));
  return *member;
}

std::vector<JsonValue> JsonValue::items(std::string_view key) const {
  const auto member = find(key);
  return member ? member->items() : std::vector<JsonValue>{};
}

std::vector<JsonValue> JsonValue::members(std::string_view key) const {
  const auto member = find(key);
  return member ? member->members() : std::vector<JsonValue>{};
}

std::vector<std::pair<std::size_t, JsonValue>> JsonValue::members_among(std::string_view kind,
                                                                        Names names) const {
  std::vector<std::pair<std::size_t, JsonValue>> found;
  for (const JsonValue& member : members()) {
    const std::size_t index = member.blaming([&] { return require_name(kind, member.key(), names); });
    for (const auto& [other_index, other] : found) {
      if (other_index == index)
        member.fail(
            fmt::format("\"{}\" is given twice, here and as {}", names[index], in_quotes(other.key())));
    }
    found.emplace_back(index, member);
  }
  return found;
}

std::string json_string(std::string_view text) { return dump(text); }

}  // namespace headroom
