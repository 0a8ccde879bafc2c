#include "analysis/json/json.hpp"

#include <cmath>

#include <fmt/core.h>
#include <rapidjson/writer.h>

#include "analysis/text/escape.hpp"

namespace headroom {

Json::Json(std::initializer_list<Member> members) : Json(Members(members)) {}

Json::Json(const Members& members) : text_("{}") {
  for (const auto& [key, value] : members) {
    if (!value.text_.empty()) append(raw(Json(key).text_ + ':' + value.text_));
  }
}

Json Json::raw(std::string text) {
  Json json;
  json.text_ = std::move(text);
  return json;
}

void Json::write(double number) {
  text_ = std::isfinite(number) ? fmt::format("{}", number) : "null";
  if (text_.find_first_of(".en") == std::string::npos) text_ += ".0";  // So that it reads back as a real.
}

// A crashing driver may hand us invalid UTF-8, which becomes U+FFFD.
void Json::write(std::string_view string) {
  std::string valid;
  for (std::size_t length = 0; !string.empty(); string.remove_prefix(std::max<std::size_t>(length, 1))) {
    length = utf8_length(string);
    valid += length > 0 ? string.substr(0, length) : "\xef\xbf\xbd";
  }
  rapidjson::StringBuffer buffer;
  rapidjson::Writer<rapidjson::StringBuffer>(buffer).String(valid.data(),
                                                            static_cast<unsigned>(valid.size()));
  text_ = buffer.GetString();
}

void Json::append(const Json& item) {
  text_.insert(text_.size() - 1, (text_.size() > 2 ? "," : "") + item.text_);
}

}  // namespace headroom
