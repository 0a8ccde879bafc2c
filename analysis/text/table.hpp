#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "analysis/text/colour.hpp"

namespace headroom {

/// Cells of plain text, for a terminal or for Markdown. A column with nothing in it is left out.
class Table {
 public:
  enum class Align { left, right };
  struct Column {
    std::string heading;
    Align align = Align::left;
  };

  explicit Table(std::vector<Column> columns) : columns_(std::move(columns)) {}

  /// In a terminal the row has the colour, and `remark` goes on a line of its own under it.
  void add(std::vector<std::string> cells, std::string remark = {}, Colour colour = Colour::none);

  void print(std::ostream& out) const;
  void print_markdown(std::ostream& out) const;

 private:
  struct Line {
    std::vector<std::string> cells;
    std::string remark;
    Colour colour;
  };

  [[nodiscard]] std::vector<std::size_t> used_columns() const;

  std::vector<Column> columns_;
  std::vector<Line> rows_;
};

}  // namespace headroom
