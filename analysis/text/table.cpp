#include "analysis/text/table.hpp"

#include <algorithm>
#include <ostream>

#include "analysis/text/escape.hpp"

namespace headroom {

void Table::add(std::vector<std::string> cells, std::string remark, Colour colour) {
  cells.resize(columns_.size());
  for (std::string& cell : cells) cell = printable(cell);
  rows_.push_back({std::move(cells), std::move(remark), colour});
}

std::vector<std::size_t> Table::used_columns() const {
  std::vector<std::size_t> used;
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    if (std::ranges::any_of(rows_, [i](const auto& row) { return !row.cells[i].empty(); })) used.push_back(i);
  }
  return used;
}

void Table::print(std::ostream& out) const {
  const std::vector<std::size_t> used = used_columns();
  std::vector<std::string> headings;
  std::vector<std::size_t> widths;
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    std::size_t& width =
        widths.emplace_back(character_count(headings.emplace_back(printable(columns_[i].heading))));
    for (const auto& row : rows_) width = std::max(width, character_count(row.cells[i]));
  }
  const auto line_of = [&](const std::vector<std::string>& cells) {
    std::string line;
    for (const std::size_t i : used) {
      const std::string padding(widths[i] - character_count(cells[i]), ' ');
      line += (columns_[i].align == Align::right ? padding + cells[i] : cells[i] + padding) + "  ";
    }
    return line.erase(line.find_last_not_of(' ') + 1);
  };
  out << line_of(headings) << '\n';
  const Painter paint(out);
  for (const auto& [cells, remark, colour] : rows_) {
    out << paint(colour, line_of(cells)) << '\n';
    if (!remark.empty()) out << "    " << printable(remark) << '\n';
  }
}

void Table::print_markdown(std::ostream& out) const {
  const std::vector<std::size_t> used = used_columns();
  const auto print_row = [&](const auto& cell) {
    for (const std::size_t i : used) out << "| " << cell(i) << ' ';
    out << "|\n";
  };
  print_row([&](std::size_t i) { return markdown_text(columns_[i].heading); });
  print_row([&](std::size_t i) { return columns_[i].align == Align::right ? "--:" : "---"; });
  for (const auto& row : rows_) print_row([&](std::size_t i) { return markdown_text(row.cells[i]); });
}

}  // namespace headroom
