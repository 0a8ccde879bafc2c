#include "bench/cases/request_trace.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <functional>

#include <fmt/core.h>

#include "analysis/collect.hpp"
#include "analysis/json/document.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/quantity.hpp"
#include "analysis/text/text_file.hpp"
#include "bench/cases/csv_cells.hpp"
#include "bench/cases/model.hpp"

namespace headroom {
namespace {

using Cells = std::vector<std::string>;

/// How far into a file its header or its first request may be.
constexpr std::size_t kMostTitleLines = 100;
constexpr auto kPromptColumns = std::to_array<std::string_view>(
    {"inputlength", "contexttokens", "requesttokens", "input", "inputlen", "inputtokens", "prompt",
     "promptlen", "promptlength", "prompttokens", "isl", "numprefilltokens"});
constexpr auto kOutputColumns = std::to_array<std::string_view>(
    {"outputlength", "generatedtokens", "responsetokens", "output", "outputlen", "outputtokens",
     "completiontokens", "osl", "numdecodetokens"});
constexpr auto kTotalLabels = std::to_array<std::string_view>({"total", "totals", "grand total", "sum"});

struct TraceLine {
  int64_t number = 0;
  std::string_view text;
};

/// How a file's requests are written, and where they start.
struct TraceForm {
  std::size_t first_line = 0;
  std::function<TracedRequest(std::string_view)> read;
  std::string note;
  std::size_t title_lines = first_line;  ///< Those above the header, if there is one.
};

bool is_number(std::string_view cell) { return to_number(cell).has_value(); }

[[noreturn]] void refuse_line(const TraceLine& line, std::string_view cause) {
  throw InputError(fmt::format("line {}: {}", line.number, cause));
}

/// Calls `read`, and puts the line's number before any InputError that it throws.
template <typename Read>
auto at_line(const TraceLine& line, Read read) {
  try {
    return read(line.text);
  } catch (const InputError& error) {
    refuse_line(line, error.what());
  }
}

/// Without comments and blank rows. A spreadsheet saves a blank row as separators alone.
std::vector<TraceLine> filled_lines(std::string_view text) {
  std::vector<TraceLine> lines;
  for (int64_t number = 1; !text.empty(); ++number) {
    if (number > kMostTraceLines)
      throw InputError(fmt::format("it has over {} lines; use a part of it", with_commas(kMostTraceLines)));
    const std::size_t end =
        std::ranges::find_if(text, [](char c) { return c == '\r' || c == '\n'; }) - text.begin();
    const std::string_view line = text.substr(0, end);
    if (line.find('\0') != std::string_view::npos)
      throw InputError(fmt::format("line {} is not text; unpack a compressed file first", number));
    if (line.find_first_not_of(",;\t| \"") != std::string_view::npos && !line.starts_with("# ") &&
        line != "#")
      lines.push_back({number, line});
    text.remove_prefix(std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size()));
  }
  return lines;
}

/// Only letters and digits count, so "Request tokens" and "request_tokens" are one name.
std::optional<std::size_t> column_among(const Cells& header, Names names) {
  std::optional<std::size_t> found;
  for (std::size_t column = 0; column < header.size(); ++column) {
    std::string name = lower_case(header[column]);
    std::erase_if(name, [](unsigned char c) { return std::isalnum(c) == 0; });
    const auto known = std::ranges::find(names, name);
    if (known == names.end()) continue;
    if (found) {
      throw InputError(fmt::format("{} and {} name the same length; remove one", in_quotes(header[*found]),
                                   in_quotes(header[column])));
    }
    found = column;
  }
  return found;
}

/// "374.0" is a length. "1.000" is not, since its point may separate thousands.
int64_t traced_length(std::string_view text, std::string_view what) {
  if (text.empty()) throw InputError(fmt::format("the {}'s length is missing", what));
  const std::optional<double> value = to_number(text);
  const bool may_be_grouped = text.size() > 4 && text[text.size() - 4] == '.';
  if (!value || may_be_grouped || !(*value >= 0 && *value <= kMostTraceLength) ||
      *value != std::floor(*value)) {
    throw InputError(fmt::format("the {}'s length is {}; write a whole number from 0 to {}, in digits alone",
                                 what, in_quotes(text), kMostTraceLength));
  }
  return static_cast<int64_t>(*value);
}

TracedRequest request_in_json(std::string_view line) {
  const JsonDocument document(line, "JSON");
  std::vector<JsonValue> members = document.root().members();
  // A log may have the prompt's text, or its tokens, beside its length.
  std::erase_if(members, [](const JsonValue& member) {
    return member.is(JsonValue::Type::array) || member.is(JsonValue::Type::object) ||
           !is_number(member.spelling());
  });
  const Cells keys = collect(members, [](const JsonValue& member) { return std::string(member.key()); });
  const auto prompt = column_among(keys, kPromptColumns);
  const auto output = column_among(keys, kOutputColumns);
  if (!prompt || !output)
    throw InputError(fmt::format("it has no {}_length that is a number", prompt ? "output" : "input"));
  return {traced_length(members[*prompt].spelling(), "prompt"),
          traced_length(members[*output].spelling(), "output")};
}

auto table_reader(char separator, std::size_t columns, std::size_t prompt, std::size_t output) {
  return [=](std::string_view line) -> TracedRequest {
    Cells cells = csv_cells(line, separator);
    if (cells.size() > columns) {
      throw InputError(fmt::format("it has {}, and the table has {}", counted(cells.size(), "value"),
                                   counted(columns, "column")));
    }
    cells.resize(columns);
    if (find_name(cells.front(), kTotalLabels))
      throw InputError("it is a total, and not a request; remove it");
    return {traced_length(cells[prompt], "prompt"), traced_length(cells[output], "output")};
  };
}

/// A title is free text, in which a quote need not be closed.
Cells cells_of_title(std::string_view line, char separator) {
  return std::ranges::count(line, '"') % 2 == 0 ? csv_cells(line, separator) : Cells{std::string(line)};
}

std::optional<TraceForm> form_with_names(std::span<const TraceLine> head) {
  for (std::size_t i = 0; i < head.size(); ++i) {
    if (trimmed(head[i].text).starts_with('{')) return TraceForm{i, request_in_json};
    for (const char separator : kCsvSeparators) {
      const Cells header = cells_of_title(head[i].text, separator);
      if (separator == ' ' && header.size() > 3) continue;  // It is a sentence.
      const auto prompt = at_line(head[i], [&](auto) { return column_among(header, kPromptColumns); });
      const auto output = at_line(head[i], [&](auto) { return column_among(header, kOutputColumns); });
      if (prompt && output)
        return TraceForm{i + 1, table_reader(separator, header.size(), *prompt, *output), "", i};
    }
  }
  return std::nullopt;
}

/// The table starts at the first line whose first or only two cells hold a number, so that a damaged first
/// row is not taken for a title.
std::optional<TraceForm> form_of_two_columns(std::span<const TraceLine> head) {
  for (std::size_t i = 0; i < head.size(); ++i) {
    for (const char separator : kCsvSeparators) {
      const Cells cells = cells_of_title(head[i].text, separator);
      if (cells.empty() || (separator != ' ' && head[i].text.find(separator) == std::string_view::npos))
        continue;
      if (!is_number(cells[0]) && (separator == ' ' || cells.size() != 2 || !is_number(cells[1]))) continue;
      if (cells.size() > 2) return std::nullopt;
      TraceForm form{i, table_reader(separator, 2, 0, 1)};
      if (i == 0) return form;
      const TraceLine& above = head[i - 1];
      if (cells_of_title(above.text, separator).size() == 2) {
        refuse_line(above, fmt::format("{} does not name both lengths; call the columns prompt and output",
                                       in_quotes(above.text)));
      }
      form.note =
          fmt::format("the two columns under {} were read as the prompt's length and then the output's",
                      in_quotes(above.text));
      return form;
    }
  }
  return std::nullopt;
}

/// What is passed over as a title must hold no requests.
void require_title(const TraceLine& line) {
  if (trimmed(line.text) == "[" || trimmed(line.text).starts_with("[{"))
    refuse_line(line, "it starts a JSON array; write one object on each line instead");
  for (const char separator : kCsvSeparators) {
    const Cells cells = cells_of_title(line.text, separator);
    const auto numbers = std::ranges::count_if(cells, is_number);
    if (numbers >= 2 && (separator != ' ' || numbers == std::ssize(cells)))
      refuse_line(
          line,
          "it holds numbers, but no header above it says which are the prompt's and the output's lengths");
  }
}

void read_requests(std::string_view text, RequestTrace& trace) {
  const std::vector<TraceLine> lines = filled_lines(text);
  const auto head = first_few(lines, kMostTitleLines);
  std::optional<TraceForm> form = form_with_names(head);
  if (!form) form = form_of_two_columns(head);
  for (const TraceLine& line : form ? head.first(form->title_lines) : head) require_title(line);
  if (!form) {
    throw InputError(
        "it is not a trace; give JSON lines or a table with input_length and output_length, Azure's or "
        "BurstGPT's table, or two plain columns of lengths");
  }
  if (!form->note.empty()) trace.notes.push_back(form->note);
  int64_t empty_requests = 0;
  for (const TraceLine& line : std::span(lines).subspan(form->first_line)) {
    const TracedRequest request = at_line(line, std::cref(form->read));
    if (request.prompt_tokens == 0 || request.output_tokens == 0) {
      ++empty_requests;
    } else {
      trace.requests.push_back(request);
      trace.longest_tokens = std::max(trace.longest_tokens, request.final_tokens());
    }
  }
  if (trace.requests.empty()) throw InputError("it has no request with both a prompt and an output");
  if (empty_requests > 0)
    trace.notes.push_back(
        fmt::format("left out: {} with no prompt or no output", counted(empty_requests, "request")));
}

}  // namespace

RequestTrace read_request_trace(const std::string& path) {
  const TextFile file = read_text_file(path, kMostTraceBytes);
  RequestTrace trace{.name = name_part(std::filesystem::path(path).stem().string()), .path = path};
  if (trace.name.empty()) trace.name = "trace";
  try {
    read_requests(file.text, trace);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", printable(path), error.what()));
  }
  return trace;
}

}  // namespace headroom
