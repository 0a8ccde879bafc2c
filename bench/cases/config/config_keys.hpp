#pragma once

#include <initializer_list>
#include <map>
#include <memory>
#include <set>

#include "analysis/json/document.hpp"

namespace headroom {

/// The keys of a Hugging Face config, over the defaults of its model type. It remembers which keys were asked
/// for, so that the others can be refused.
class ConfigKeys {
 public:
  /// Model families spell one thing in several ways. The first that the config has counts.
  using Spellings = std::initializer_list<std::string_view>;

  static constexpr int64_t kMaxCount = int64_t{1} << 30;

  ConfigKeys(const JsonValue& config, const std::optional<JsonValue>& defaults);

  /// The same keys under those of an object inside the config, such as one layer's own settings.
  [[nodiscard]] ConfigKeys under(const JsonValue& section) const;

  /// A key that is null is absent, and hides its default.
  [[nodiscard]] std::optional<JsonValue> find(Spellings keys) const;
  [[nodiscard]] bool is_on(std::string_view key, bool otherwise = false) const;
  [[nodiscard]] std::optional<double> positive_number(Spellings keys) const;
  [[nodiscard]] std::optional<int64_t> count(Spellings keys, int64_t least = 1,
                                             int64_t most = kMaxCount) const;
  [[nodiscard]] int64_t require_count(Spellings keys, int64_t most = kMaxCount) const;
  /// As `count`, for keys that no model tells apart. It refuses a config that gives them different values.
  [[nodiscard]] std::optional<int64_t> agreed_count(Spellings keys, int64_t least = 1) const;
  /// Whether a member that `find` gave is the model type's, and not the config's own.
  [[nodiscard]] bool is_default(const JsonValue& member) const;

  /// The members that nothing has asked for, of the config and of each section that was entered.
  struct Unread {
    JsonValue member;
    bool in_section;
  };
  [[nodiscard]] std::vector<Unread> unread() const;

  [[noreturn]] void fail(std::string_view cause) const { config_.fail(cause); }
  void blaming(auto check) const { config_.blaming(check); }

 private:
  using Members = std::map<std::string_view, JsonValue>;
  /// Shared by all the views of one config. A member is known by the address of its key.
  struct Ledger {
    std::set<const char*> asked_for;
    std::vector<JsonValue> sections;
  };

  static bool holds_member(const Members& members, const JsonValue& member);
  void put_on_top(const JsonValue& object);

  JsonValue config_;
  std::shared_ptr<const Members> defaults_;
  std::vector<std::shared_ptr<const Members>> sources_;  ///< Each overrides those after it.
  std::shared_ptr<Ledger> ledger_ = std::make_shared<Ledger>();
};

[[noreturn]] void refuse_contradiction(const JsonValue& member, const JsonValue& other);

}  // namespace headroom
