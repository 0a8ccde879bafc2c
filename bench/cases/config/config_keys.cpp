#include "bench/cases/config/config_keys.hpp"

#include <fmt/core.h>

#include "analysis/text/quantity.hpp"

namespace headroom {

ConfigKeys::ConfigKeys(const JsonValue& config, const std::optional<JsonValue>& defaults) : config_(config) {
  if (defaults) {
    put_on_top(*defaults);
    defaults_ = sources_.front();
  }
  put_on_top(config);
}

void ConfigKeys::put_on_top(const JsonValue& object) {
  Members members;
  for (const JsonValue& member : object.members()) members.emplace(member.key(), member);
  sources_.insert(sources_.begin(), std::make_shared<const Members>(std::move(members)));
}

ConfigKeys ConfigKeys::under(const JsonValue& section) const {
  ledger_->sections.push_back(section);
  ConfigKeys view = *this;
  view.put_on_top(section);
  return view;
}

std::optional<JsonValue> ConfigKeys::find(Spellings keys) const {
  std::optional<JsonValue> found;
  bool settled = false;
  for (const auto& source : sources_) {
    bool mentioned = false;
    for (const std::string_view key : keys) {
      const auto member = source->find(key);
      if (member == source->end()) continue;
      mentioned = true;
      ledger_->asked_for.insert(member->first.data());
      if (!settled && !found && !member->second.is(JsonType::null)) found = member->second;
    }
    settled |= mentioned;
  }
  return found;
}

bool ConfigKeys::is_on(std::string_view key, bool otherwise) const {
  const auto value = find({key});
  return value ? value->as<bool>() : otherwise;
}

std::optional<double> ConfigKeys::positive_number(Spellings keys) const {
  constexpr double kLargest = 1e6;
  const auto value = find(keys);
  if (!value || value->as<double>() == 0) return std::nullopt;
  const auto number = value->as<double>();
  if (!(number >= 1 / kLargest && number <= kLargest)) value->fail("it must be from 0.000001 to 1,000,000");
  return number;
}

std::optional<int64_t> ConfigKeys::count(Spellings keys, int64_t least, int64_t most) const {
  const auto value = find(keys);
  if (!value) return std::nullopt;
  const auto number = value->as<int64_t>();
  return value->blaming([&] { return require_within(number, least, most); });
}

int64_t ConfigKeys::require_count(Spellings keys, int64_t most) const {
  const auto number = count(keys, 1, most);
  if (!number)
    fail(fmt::format("\"{}\" is missing; add it, or give one layer's shape with --heads", *keys.begin()));
  return *number;
}

std::optional<int64_t> ConfigKeys::agreed_count(Spellings keys, int64_t least) const {
  const std::optional<JsonValue> first = find(keys);
  const std::optional<int64_t> number = count(keys, least);
  for (const auto& source : sources_) {
    if (!first || !holds_member(*source, *first)) continue;
    for (const std::string_view key : keys) {
      const auto other = source->find(key);
      if (other != source->end() && other->second.is_number() && other->second.as<int64_t>() != number)
        refuse_contradiction(other->second, *first);
    }
  }
  return number;
}

bool ConfigKeys::is_default(const JsonValue& member) const {
  return defaults_ && holds_member(*defaults_, member);
}

bool ConfigKeys::holds_member(const Members& members, const JsonValue& member) {
  const auto same_key = members.find(member.key());
  return same_key != members.end() && same_key->first.data() == member.key().data();
}

std::vector<ConfigKeys::Unread> ConfigKeys::unread() const {
  std::vector<Unread> members;
  const auto add = [&](const JsonValue& object, bool in_section) {
    for (const JsonValue& member : object.members()) {
      if (!ledger_->asked_for.contains(member.key().data())) members.push_back({member, in_section});
    }
  };
  add(config_, false);
  for (const JsonValue& section : ledger_->sections) add(section, true);
  return members;
}

void refuse_contradiction(const JsonValue& member, const JsonValue& other) {
  member.fail(fmt::format("it contradicts {}; remove the one that is wrong", other.key()));
}

}  // namespace headroom
