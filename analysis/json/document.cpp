#include "analysis/json/document.hpp"

#include <cmath>

#include <fmt/core.h>

#include "analysis/json/json.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/quantity.hpp"
#include "analysis/text/text_file.hpp"
#include "kernels/plan/arithmetic.hpp"

namespace headroom {
namespace {

constexpr int64_t kMaxWrittenFileBytes = 64 * kMiB;

/// The path from `node` down to `target`, such as ".cases[2].batch". Worked out only when there is an error.
std::optional<std::string> path_to(const JsonNode& node, const JsonNode* target) {
  if (&node == target) return "";
  for (const JsonNode& child : node.children) {
    const auto rest = path_to(child, target);
    if (rest && node.type == JsonType::object) return "." + child.key + *rest;
    if (rest) return fmt::format("[{}]{}", &child - node.children.data(), *rest);
  }
  return std::nullopt;
}

}  // namespace

JsonDocument::JsonDocument(std::string_view text, std::string source, std::size_t most_keys)
    : source_(std::move(source)) {
  tree_ = root().blaming([&] { return parse_json(text, most_keys); });
}

JsonDocument::JsonDocument(const std::filesystem::path& path, std::size_t most_keys)
    : JsonDocument(read_text_file(path, kMaxWrittenFileBytes).text, path.string(), most_keys) {}

void JsonValue::fail(std::string_view cause) const {
  std::string path = path_to(document_->tree_, node_).value_or("");
  if (path.starts_with('.')) path.erase(0, 1);
  std::string place;
  for (const std::string& part : {document_->source_, shortened(path, 120)}) {
    if (!part.empty()) place += printable(part) + ": ";
  }
  throw InputError(place.append(cause));
}

const JsonNode& JsonValue::expect(Type type, const char* description) const {
  if (!is(type)) fail(fmt::format("expected {}", description));
  return *node_;
}

void JsonValue::read(bool& value) const { value = expect(Type::boolean, "true or false").text == "true"; }
void JsonValue::read(std::string& value) const { value = expect(Type::string, "a string").text; }

void JsonValue::read(double& value) const {
  const std::optional<double> number = is(Type::null) ? NAN : to_number(node_->text);
  if (!number) fail("expected a number");
  value = *number;
}

void JsonValue::read(int64_t& value) const {
  const double number = is(Type::integer) ? 0 : as<double>();
  if (number != std::floor(number) || std::abs(number) > 0x1p62) fail("expected a whole number");
  value = to_integer(node_->text).value_or(static_cast<int64_t>(number));
}

void JsonValue::read(int& value) const {
  value = static_cast<int>(as<int64_t>());
  if (value != as<int64_t>()) fail("the number is too large");
}

std::string JsonValue::spelling() const {
  if (is(Type::array) || is(Type::object)) fail("expected a number or a string");
  return is(Type::real) ? Json(as<double>()).text() : node_->text;
}

std::vector<JsonValue> JsonValue::children(Type type, const char* description) const {
  std::vector<JsonValue> values;
  values.reserve(node_->children.size());
  for (const JsonNode& child : expect(type, description).children) values.emplace_back(*document_, child);
  return values;
}

std::optional<JsonValue> JsonValue::find(std::string_view key) const {
  for (const JsonNode& child : expect(Type::object, "an object").children) {
    if (child.key == key && child.type != Type::null) return JsonValue(*document_, child);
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

}  // namespace headroom
