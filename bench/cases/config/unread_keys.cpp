#include "bench/cases/config/unread_keys.hpp"

#include "bench/cases/config/config_tables.hpp"

namespace headroom {
namespace {

/// Configs are full of options that are not in use.
bool is_switched_off(const JsonValue& value) {
  if (value.is(JsonType::array)) return value.items().empty();
  if (value.is(JsonType::object)) return value.members().empty();
  if (value.is(JsonType::boolean)) return !value.as<bool>();
  return value.is(JsonType::null) || (value.is_number() && value.as<double>() == 0);
}

}  // namespace

std::vector<std::string> account_for_unread_keys(const ConfigKeys& config) {
  std::vector<std::string> notes;
  for (const auto& [member, in_section] : config.unread()) {
    if (is_switched_off(member)) continue;
    if (auto note = left_out_note(member.key())) {
      notes.push_back(std::move(*note));
    } else if ((in_section || bears_on_attention(member.key())) && !is_harmless_key(member.key())) {
      member.fail(
          "this key may change attention, and Headroom does not model it; give one layer's shape with "
          "--heads, or remove the key from a copy of the config");
    }
  }
  return notes;
}

}  // namespace headroom
