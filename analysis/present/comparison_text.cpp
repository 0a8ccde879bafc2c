#include <cstdint>
#include <sstream>

#include <fmt/core.h>

#include "analysis/present/comparison.hpp"
#include "analysis/present/digest.hpp"
#include "analysis/text/colour.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"

namespace headroom {
namespace {

constexpr std::size_t kScreenColumns = 140;
constexpr std::size_t kScreenLines = 50;
constexpr std::size_t kNameWidth = kScreenColumns - 4;
constexpr std::size_t kDetailWidth = 240;

void print_entry(const Digest::Entry& entry, bool all, std::ostream& out) {
  const bool brief = !all && entry.commands.rerun.empty();
  out << "  " << printable(all ? entry.name : shortened(entry.name, kNameWidth)) << '\n';
  for (const std::string& detail : entry.details) {
    out << "      " << printable(all ? detail : shortened(detail, brief ? kNameWidth - 4 : kDetailWidth))
        << '\n';
  }
  const auto& [rerun, nsight] = entry.commands;
  if (rerun.empty()) return;
  out << "      rerun:  " << rerun << '\n';
  if (nsight.empty()) return;
  if (!all && rerun.size() > kNameWidth && nsight.ends_with(rerun)) {
    out << "      nsight: put `" << nsight.substr(0, nsight.size() - rerun.size() - 1) << "` before that\n";
  } else {
    out << "      nsight: " << nsight << '\n';
  }
}

void print_section(const Digest::Section& section, bool all, Painter paint, std::ostream& out) {
  const std::size_t listed = section.entries.size();
  out << fmt::format("{}: {}",
                     paint(section.is_regression ? Colour::red : Colour::none, to_string(section.change)),
                     counted(section.cases, "case"));
  if (listed > 0 && listed < section.cases) out << ", " << listed << " shown";
  out << with_prefix("; ", section.advice) << '\n';
  for (const Digest::Entry& entry : section.entries) print_entry(entry, all, out);
}

std::string text_of(const Comparison& comparison, DigestSize size, bool all, Painter paint) {
  const Digest digest = digest_of(comparison, size);
  std::ostringstream out;
  out << "base: " << printable(digest.base) << "\nnew:  " << printable(digest.next) << '\n';
  for (const auto& [what, base, next] : comparison.differences) {
    out << printable(fmt::format("  {}: {} -> {}", what, base, next)) << '\n';
  }
  for (const std::string& note : comparison.notes) out << printable(note) << '\n';
  bool abridged = false;
  for (const Digest::Section& section : digest.sections) {
    print_section(section, all, paint, out << '\n');
    abridged |= section.entries.size() < section.cases;
  }
  out << '\n';
  if (abridged) out << "--all lists every changed case.\n";
  if (!digest.closing.empty()) out << digest.closing << '\n';
  for (const std::string& objection : comparison.objections) out << printable(objection) << '\n';
  const Colour colour = comparison.verdict == Verdict::pass         ? Colour::green
                        : comparison.verdict == Verdict::regression ? Colour::red
                                                                    : Colour::yellow;
  out << "Verdict: " << paint(colour, to_string(comparison.verdict));
  out << (digest.tally.empty() ? "" : " (" + digest.tally + ")") << '\n';
  return out.str();
}

std::size_t lines_on_screen(const std::string& text) {
  std::size_t lines = 0;
  for (const std::string& line : split(text, '\n')) lines += 1 + line.size() / kScreenColumns;
  return lines;
}

}  // namespace

void print_text(const Comparison& comparison, bool all, std::ostream& out) {
  const Painter paint(out);
  std::string text =
      text_of(comparison, all ? DigestSize{SIZE_MAX, SIZE_MAX} : DigestSize{10, 6}, all, paint);
  for (const DigestSize size : {DigestSize{6, 3}, {4, 1}, {3, 1}, {2, 1}, {2, 0}}) {
    if (!all && lines_on_screen(text) > kScreenLines) text = text_of(comparison, size, all, paint);
  }
  out << text;
}

}  // namespace headroom
