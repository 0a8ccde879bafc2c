#include "analysis/read/scan.hpp"

#include <algorithm>
#include <optional>

#include <fmt/core.h>

namespace headroom {
namespace {

using Outcome = MendedValue::Outcome;

constexpr std::string_view kSpace = " \t\r\n";
constexpr std::size_t kMaxDamagedRows = 1000;

std::string_view after_space(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(kSpace), text.size()));
}

/// The key that `text` starts with, as in `"name" :`, and what follows the colon.
struct Key {
  std::string_view name;
  std::string_view value;
};

std::optional<Key> key_at(std::string_view text) {
  constexpr std::size_t kLongestKey = 1024;
  if (!text.starts_with('"')) return std::nullopt;
  const std::size_t end = text.substr(0, kLongestKey).find('"', 1);
  if (end == std::string_view::npos) return std::nullopt;
  const std::string_view rest = after_space(text.substr(end + 1));
  if (!rest.starts_with(':')) return std::nullopt;
  return Key{text.substr(1, end - 1), after_space(rest.substr(1))};
}

/// The first key of the object that `text` starts with.
std::optional<Key> object_at(std::string_view text) {
  return text.starts_with('{') ? key_at(after_space(text.substr(1))) : std::nullopt;
}

class Scanner {
 public:
  Scanner(std::string_view text, const ScanHandlers& handlers)
      : text_(text), rest_(text), handlers_(handlers) {}

  ScanOutcome run() {
    while (skip_separators()) {
      if (object_at(rest_)) {
        scan_document();
      } else {
        skip_foreign_line();
      }
    }
    return outcome_;
  }

 private:
  /// An object with no "benchmarks" in it is a line of a JSON log.
  void scan_document() {
    rest_.remove_prefix(1);
    bool has_rows = false;
    std::vector<std::pair<std::string_view, std::string>> members;
    while (skip_separators() && !rest_.starts_with('}')) {
      const std::optional<Key> key = key_at(rest_);
      if (!key) {
        skip_foreign_line();
        if (!has_rows && members.empty()) return;
        continue;
      }
      rest_ = key->value;
      if (key->name == "benchmarks" && rest_.starts_with('[')) {
        has_rows = true;
        scan_rows();
      } else if (MendedValue value = take_value(); value.outcome == Outcome::whole && value.json.size() > 1 &&
                                                   (value.json[0] == '{' || value.json[0] == '[')) {
        members.emplace_back(key->name, std::move(value.json));
      }
    }
    if (has_rows) {
      outcome_.found_rows_key = true;
      for (const auto& [name, json] : members) handlers_.member(name, parse(json, std::string(name)).root());
    } else {
      ++outcome_.repairs.foreign_lines;
    }
    // Only a document that may be a result can be cut short: a log may end where it likes.
    if (rest_.empty() && (has_rows || !members.empty())) outcome_.cut_short = true;
    rest_.remove_prefix(rest_.empty() ? 0 : 1);
  }

  void scan_rows() {
    rest_.remove_prefix(1);
    while (skip_separators()) {
      if (rest_.starts_with(']')) {
        const std::string_view next = after_space(rest_.substr(1));
        rest_.remove_prefix(1);
        if (next.empty() || next.starts_with('}') || next.starts_with(',') || at_line_end()) return;
      }
      if (object_at(rest_)) {
        scan_row();
      } else {
        skip_foreign_line();
      }
    }
  }

  void scan_row() {
    const std::string_view start = rest_;
    const MendedValue value = take_value();
    std::string cause = "it is not JSON";
    if (value.outcome == Outcome::whole) {
      try {
        if (!handlers_.row(parse(value.json, "").root())) ++outcome_.repairs.foreign_lines;
        return;
      } catch (const InputError& error) {
        cause = error.what();
      }
    }
    const bool is_row =
        value.json.starts_with("{\"name\":") || value.json.find("_time\":") != std::string::npos;
    if (!is_row) {
      // A log line that opens a brace or a quote has run on into the rows after it.
      note_rescan(value.length);
      rest_ = start;
      skip_foreign_line();
    } else if (value.outcome != Outcome::cut_short) {
      note_damage(start, cause);
    }
  }

  MendedValue take_value() {
    MendedValue value = mend_value(rest_);
    rest_.remove_prefix(value.length);
    if (value.outcome == Outcome::whole) outcome_.repairs += value.repairs;
    return value;
  }

  static JsonDocument parse(std::string_view json, std::string source) {
    return {json, std::move(source), JsonDocument::RepeatedKeys::first_wins};
  }

  /// False at the end of the text.
  bool skip_separators() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n,"), rest_.size()));
    return !rest_.empty();
  }

  [[nodiscard]] bool at_line_end() const { return rest_.starts_with('\n') || rest_.starts_with('\r'); }

  /// Stops early where a document or a row follows output that had no line break of its own.
  void skip_foreign_line() {
    ++outcome_.repairs.foreign_lines;
    while (!rest_.empty()) {
      rest_.remove_prefix(std::min(rest_.find_first_of("{\n", 1), rest_.size()));
      const std::optional<Key> key = object_at(rest_);
      if (rest_.starts_with('\n') || (key && (key->name == "name" || key->name == "context"))) return;
    }
  }

  void note_damage(std::string_view row, const std::string& cause) {
    if (++outcome_.damaged_rows == 1) {
      const std::string_view before = text_.substr(0, text_.size() - row.size());
      outcome_.first_damage =
          fmt::format("line {}: {}", std::count(before.begin(), before.end(), '\n') + 1, cause);
    }
    if (outcome_.damaged_rows > kMaxDamagedRows) {
      throw InputError(fmt::format("over {} rows are damaged; the first is at {}", kMaxDamagedRows,
                                   outcome_.first_damage));
    }
  }

  /// Going back is what could make the scan slower than linear, so it has a budget.
  void note_rescan(std::size_t bytes) {
    rescanned_bytes_ += bytes;
    if (rescanned_bytes_ > 8 * text_.size()) throw InputError("too many brackets and quotes are left open");
  }

  std::string_view text_;
  std::string_view rest_;
  const ScanHandlers& handlers_;
  std::size_t rescanned_bytes_ = 0;
  ScanOutcome outcome_;
};

}  // namespace

ScanOutcome scan_result_text(std::string_view text, const ScanHandlers& handlers) {
  return Scanner(text, handlers).run();
}

}  // namespace headroom
