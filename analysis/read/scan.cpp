#include "analysis/read/scan.hpp"

#include <algorithm>
#include <optional>

#include <fmt/core.h>

namespace headroom {
namespace {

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

/// A brace on a line of its own opens an object too, whatever was printed after it.
bool is_lone_brace(std::string_view text) { return text.starts_with("{\n") || text.starts_with("{\r\n"); }

bool opens_object(std::string_view text) { return is_lone_brace(text) || object_at(text); }

/// By a key that every timed row has, or one that every row of ours has.
bool mentions_a_row(std::string_view text) {
  return text.find("real_time\":") != std::string_view::npos ||
         text.find(R"("headroom":{"params")") != std::string_view::npos;
}

class Scanner {
 public:
  Scanner(std::string_view text, const ScanHandlers& handlers)
      : text_(text), rest_(text), unchecked_(text), handlers_(handlers) {}

  ScanOutcome run() {
    while (skip_separators()) {
      if (opens_object(rest_)) {
        scan_document();
      } else {
        skip_log_line();
      }
    }
    if (!outcome_.cut_short && outcome_.found_rows_key) check_passed_over(rest_);
    return outcome_;
  }

 private:
  /// An object with no "benchmarks" in it is a line of a JSON log.
  void scan_document() {
    const std::string_view start = rest_;
    rest_.remove_prefix(1);
    bool has_rows = false;
    std::vector<std::pair<std::string_view, JsonNode>> members;
    while (skip_separators() && !rest_.starts_with('}')) {
      const std::optional<Key> key = key_at(rest_);
      if (!key && !has_rows && members.empty() && !is_lone_brace(start)) return go_back_and_skip(start);
      if (!key) {
        skip_log_line();
        continue;
      }
      rest_ = key->value;
      if (key->name == "benchmarks" && rest_.starts_with('[')) {
        has_rows = true;
        scan_rows();
        continue;
      }
      ParsedJson value = take_value();
      if (!value.error && !value.root.children.empty())
        members.emplace_back(key->name, std::move(value.root));
      // Without its context, a file would be taken for another tool's, from any GPU.
      if (value.error && key->name == "context" && !is_cut_here())
        note_damage(key->value, "the context is not JSON");
    }
    // Only what may be a result can be cut short: a log may end where it likes.
    outcome_.cut_short |= rest_.empty() && (has_rows || !members.empty());
    rest_.remove_prefix(rest_.empty() ? 0 : 1);
    if (!has_rows) {
      ++outcome_.repairs.log_lines;
      return;
    }
    outcome_.found_rows_key = true;
    for (auto& [name, tree] : members)
      handlers_.member(name, JsonDocument(std::move(tree), std::string(name)).root());
  }

  void scan_rows() {
    rest_.remove_prefix(1);
    while (skip_separators()) {
      if (rest_.starts_with(']')) {
        rest_.remove_prefix(1);
        const std::string_view next = after_space(rest_);
        if (next.empty() || next.starts_with('}') ||
            (!inside_damage_ && (next.starts_with(',') || at_line_end())))
          return;
      }
      if (opens_object(rest_)) {
        scan_row();
      } else {
        skip_log_line();
      }
    }
  }

  void scan_row() {
    const std::string_view start = rest_;
    ParsedJson value = take_value();
    const bool named = !value.root.children.empty() && value.root.children.front().key == "name";
    if (value.error) {
      if (!named) return go_back_and_skip(start);
      if (!is_cut_here()) note_damage(start, fmt::format("it is not JSON ({})", value.error->message));
      return;
    }
    try {
      if (handlers_.row(JsonDocument(std::move(value.root), "").root())) return note_row(start);
    } catch (const InputError& error) {
      if (named || mentions_a_row(start.substr(0, value.length))) return note_damage(start, error.what());
    }
    ++outcome_.repairs.log_lines;
  }

  /// However a row was mangled, it must not be taken for a log line, so the text between rows is checked.
  void check_passed_over(std::string_view up_to) {
    const std::string_view passed_over = unchecked_.substr(0, unchecked_.size() - up_to.size());
    if (!inside_damage_ && mentions_a_row(passed_over))
      note_damage(after_space(unchecked_), "it is not a row");
  }

  void note_row(std::string_view start) {
    check_passed_over(start);
    unchecked_ = rest_;
    inside_damage_ = false;
  }

  ParsedJson take_value() {
    ParsedJson value = parse_and_mend(rest_, outcome_.repairs);
    rest_.remove_prefix(value.length);
    return value;
  }

  /// An error with no bracket or line break after it means that the file was cut short there.
  [[nodiscard]] bool is_cut_here() const { return rest_.find_first_of("\n}") == std::string_view::npos; }

  /// False at the end of the text.
  bool skip_separators() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n,"), rest_.size()));
    return !rest_.empty();
  }

  [[nodiscard]] bool at_line_end() const { return rest_.starts_with('\n') || rest_.starts_with('\r'); }

  /// Stops early where a document or a row follows output that had no line break of its own.
  void skip_log_line() {
    ++outcome_.repairs.log_lines;
    while (!rest_.empty()) {
      rest_.remove_prefix(std::min(rest_.find_first_of("{\n", 1), rest_.size()));
      const std::optional<Key> key = object_at(rest_);
      if (rest_.starts_with('\n') || (key && (key->name == "name" || key->name == "context"))) return;
    }
  }

  void note_damage(std::string_view row, const std::string& cause) {
    inside_damage_ = true;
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

  /// For a log line that opened a brace or a quote, and ran on into what follows. Going back is what could
  /// make the scan slower than linear, so it has a budget.
  void go_back_and_skip(std::string_view line) {
    rescanned_bytes_ += line.size() - rest_.size();
    if (rescanned_bytes_ > 8 * text_.size()) throw InputError("too many brackets and quotes are left open");
    rest_ = line;
    skip_log_line();
  }

  std::string_view text_;
  std::string_view rest_;
  std::string_view unchecked_;  ///< From the end of the last row on.
  const ScanHandlers& handlers_;
  std::size_t rescanned_bytes_ = 0;
  bool inside_damage_ = false;  ///< What follows may be the rest of a row that is already counted as lost.
  ScanOutcome outcome_;
};

}  // namespace

ScanOutcome scan_result_text(std::string_view text, const ScanHandlers& handlers) {
  return Scanner(text, handlers).run();
}

}  // namespace headroom
