#include <cstdint>
#include <ostream>

#include <fmt/core.h>

#include "analysis/present/comparison.hpp"
#include "analysis/present/digest.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"

namespace headroom {
namespace {

/// How much of each part to show.
struct Room {
  std::size_t cases;  ///< In each section.
  std::size_t lines;  ///< In each other list.
  std::size_t width;  ///< Of any one text.
};

std::string prose(std::string_view text, const Room& room) {
  return markdown_text(shortened(text, room.width));
}

std::string code(std::string_view text, const Room& room, bool in_table = false) {
  return markdown_code(shortened(text, room.width), in_table);
}

std::string bullets(const std::vector<std::string>& lines, const char* emphasis, const Room& room) {
  std::string text;
  for (const std::string& line : first_few(lines, room.lines))
    text += fmt::format("- {0}{1}{0}\n", emphasis, prose(line, room));
  if (lines.size() > room.lines) text += fmt::format("- and {} more\n", lines.size() - room.lines);
  return text;
}

std::string differences_table(const std::vector<Difference>& differences, const Room& room) {
  if (differences.empty()) return "";
  std::string text = "\n| Differs | Base | New |\n|---|---|---|\n";
  for (const auto& [what, base, next] : first_few(differences, room.lines)) {
    text +=
        fmt::format("| {} | {} | {} |\n", prose(what, room), code(base, room, true), code(next, room, true));
  }
  return text;
}

/// An indented block needs no fence, so nothing in a command can end it.
std::string commands_block(const Digest::Section& section, const Room& room) {
  std::string commands;
  for (const Digest::Entry& entry : section.entries) {
    const auto& [rerun, nsight] = entry.commands;
    if (!rerun.empty() && nsight.size() / 2 <= room.width)
      commands += fmt::format("    {}\n    {}\n\n", rerun, nsight);
  }
  if (commands.empty()) return "";
  return fmt::format("\n<details><summary>Rerun, or profile in Nsight</summary>\n\n{}</details>\n", commands);
}

std::string section_text(const Digest::Section& section, const Room& room) {
  std::string body = section.advice.empty() ? "" : section.advice + "\n\n";
  body += "| Case | Finding |\n|---|---|\n";
  for (const Digest::Entry& entry : section.entries) {
    const auto details = collect(entry.details, [&](const std::string& text) { return prose(text, room); });
    body += fmt::format("| {} | {} |\n", code(entry.name, room, true), joined(details, "<br>"));
  }
  if (const std::size_t hidden = section.cases - section.entries.size(); hidden > 0) {
    body += fmt::format("| and {} | |\n", counted(hidden, "more case"));
  }
  body += commands_block(section, room);
  return fmt::format("\n<details{}><summary><b>{}</b>: {}</summary>\n\n{}\n</details>\n",
                     section.is_regression ? " open" : "", to_string(section.change),
                     counted(section.cases, "case"), body);
}

std::string comment_text(const Comparison& comparison, const Room& room) {
  const Digest digest = digest_of(comparison, {room.cases, room.cases});
  std::string text = fmt::format("### Headroom: {}\n\n", to_string(comparison.verdict));
  if (!digest.tally.empty()) text += markdown_text(digest.tally) + "\n\n";
  text += bullets(comparison.objections, "**", room);
  text += bullets({"Base: " + digest.base, "New: " + digest.next}, "", room);
  text += bullets(comparison.notes, "", room);
  text += differences_table(comparison.differences, room);
  for (const Digest::Section& section : digest.sections) text += section_text(section, room);
  return digest.closing.empty() ? text : fmt::format("{}\n{}\n", text, digest.closing);
}

}  // namespace

void print_markdown(const Comparison& comparison, bool all, std::ostream& out) {
  Room room = all ? Room{SIZE_MAX, SIZE_MAX, SIZE_MAX} : Room{16, 32, 400};
  std::string text = comment_text(comparison, room);
  while (!all && text.size() > kMaxCommentBytes) {
    room = room.cases > 1 ? Room{room.cases / 2, room.lines, room.width}
                          : Room{1, room.lines / 2, room.width / 2};
    text = comment_text(comparison, room);
  }
  out << text;
}

}  // namespace headroom
