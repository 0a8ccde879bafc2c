#include "analysis/json/parse.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/core.h>
#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>

#include "analysis/text/escape.hpp"
#include "analysis/text/quantity.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {
namespace {

/// Receives the parser's events, whose names are RapidJSON's. It limits the nesting, which protects the
/// stack.
class TreeBuilder : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, TreeBuilder> {
 public:
  TreeBuilder(ParsedJson& parsed, std::size_t most_keys) : parsed_(parsed), most_keys_(most_keys) {}

  bool Null() { return add(JsonType::null, "null"); }
  bool Bool(bool value) { return add(JsonType::boolean, value ? "true" : "false"); }
  bool String(const char* text, std::size_t size, bool /*copy*/) {
    return add(JsonType::string, {text, size});
  }
  bool StartObject() { return open(JsonType::object); }
  bool StartArray() { return open(JsonType::array); }
  bool EndObject(std::size_t /*members*/) { return close(); }
  bool EndArray(std::size_t /*items*/) { return close(); }

  bool RawNumber(const char* text, std::size_t size, bool /*copy*/) {
    const std::string_view number(text, size);
    if (to_integer(number)) return add(JsonType::integer, number);
    if (std::isfinite(to_number(number).value_or(NAN))) return add(JsonType::real, number);
    ++parsed_.non_finite_numbers;
    return Null();
  }

  bool Key(const char* text, std::size_t size, bool /*copy*/) {
    std::vector<JsonNode>& members = open_.back()->children;
    if (members.size() == most_keys_) throw InputError(fmt::format("an object has over {} keys", most_keys_));
    members.emplace_back().key.assign(text, size);
    return true;
  }

 private:
  [[nodiscard]] JsonNode& latest() const {
    return open_.empty() ? parsed_.root : open_.back()->children.back();
  }

  bool add(JsonType type, std::string_view text) {
    if (!open_.empty() && open_.back()->type == JsonType::array) open_.back()->children.emplace_back();
    latest().type = type;
    latest().text = text;
    return true;
  }

  bool open(JsonType type) {
    constexpr std::size_t kUsualChildren = 8;
    if (open_.size() == kMaxJsonDepth) throw InputError(fmt::format("it nests over {} deep", kMaxJsonDepth));
    add(type, "");
    open_.push_back(&latest());
    open_.back()->children.reserve(kUsualChildren);
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  ParsedJson& parsed_;
  std::size_t most_keys_;
  std::vector<JsonNode*> open_;
};

template <unsigned kMoreFlags>
ParsedJson parse_with(std::string_view text, std::size_t most_keys) {
  using namespace rapidjson;
  constexpr unsigned kFlags = kParseCommentsFlag | kParseTrailingCommasFlag | kParseNanAndInfFlag |
                              kParseNumbersAsStringsFlag | kParseValidateEncodingFlag | kMoreFlags;
  ParsedJson parsed;
  TreeBuilder builder(parsed, most_keys);
  MemoryStream stream(text.data(), text.size());
  const ParseResult result = Reader().Parse<kFlags>(stream, builder);
  parsed.length = stream.Tell();
  if (const ParseErrorCode code = result.Code(); code != kParseErrorNone) {
    const bool in_string =
        code >= kParseErrorStringUnicodeEscapeInvalidHex && code <= kParseErrorStringInvalidEncoding;
    parsed.error = {result.Offset(), in_string ? SyntaxError::Kind::in_string : SyntaxError::Kind::other,
                    GetParseError_En(code)};
    if (code == kParseErrorNumberTooBig) parsed.error->kind = SyntaxError::Kind::number_too_big;
  }
  return parsed;
}

void refuse_repeated_keys(const JsonNode& node) {
  std::set<std::string_view> keys;
  for (const JsonNode& child : node.children) {
    if (node.type == JsonType::object && !keys.insert(child.key).second)
      throw InputError(fmt::format("the key {} appears twice in one object", in_quotes(child.key)));
    refuse_repeated_keys(child);
  }
}

}  // namespace

ParsedJson parse_first_value(std::string_view text) {
  return parse_with<rapidjson::kParseStopWhenDoneFlag>(text, kMaxJsonKeys);
}

JsonNode parse_json(std::string_view text, std::size_t most_keys) {
  ParsedJson parsed = parse_with<rapidjson::kParseNoFlags>(text, most_keys);
  if (const auto& error = parsed.error) {
    const std::string_view before = text.substr(0, error->offset);
    throw InputError(fmt::format("parse error at line {}, column {}: {}",
                                 1 + std::count(before.begin(), before.end(), '\n'),
                                 before.size() - before.rfind('\n'), error->message));
  }
  refuse_repeated_keys(parsed.root);
  return std::move(parsed.root);
}

}  // namespace headroom
