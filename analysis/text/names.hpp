#pragma once

// Words as people type them.

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/collect.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {

using Names = std::span<const std::string_view>;

std::string lower_case(std::string_view text);
std::string_view trimmed(std::string_view text);
void replace_all(std::string& text, std::string_view part, std::string_view replacement);

/// The trimmed pieces between separators, empty ones too.
std::vector<std::string> split(std::string_view text, char separator);

std::string joined(std::span<const std::string> pieces, std::string_view separator = ", ");

/// "a, b, c and 7 more": at most `most` of the pieces, which are the first of `total`.
std::string joined_briefly(std::span<const std::string> pieces, std::size_t most, std::size_t total);

/// `text` after `prefix`, or nothing if `text` is empty: a part of a message that may be absent.
std::string with_prefix(std::string_view prefix, std::string_view text);

/// "1 case", "1,024 cases".
std::string counted(std::size_t count, std::string_view noun);

/// "2 ok, 1 skipped", from a map of enums to their counts.
std::string tally_of(const auto& counts) {
  return joined(collect(counts, [](const auto& entry) {
    return with_commas(entry.second).append(" ").append(to_string(entry.first));
  }));
}

/// Where `text` is among `names`, in any letter case and with `-` and `_` alike.
std::optional<std::size_t> find_name(std::string_view text, Names names);

/// The name that `text` is most likely a misspelling of, if one is near enough.
std::optional<std::string_view> nearest_name(std::string_view text, Names names);

/// As `find_name`, but throws InputError: "unknown model 'lama'; did you mean ...".
std::size_t require_name(std::string_view kind, std::string_view text, Names names);

/// The same, for a table whose entries have a `name`.
template <typename Table>
const auto& require_entry(std::string_view kind, std::string_view text, const Table& table) {
  return table.at(require_name(kind, text, collect(table, [](const auto& entry) { return entry.name; })));
}

/// Whether the whole of `text` fits a pattern in which `*` is any run of characters and `?` is any one.
bool matches(std::string_view pattern, std::string_view text);

}  // namespace headroom
