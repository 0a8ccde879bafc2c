#pragma once

#include <iosfwd>
#include <string>
#include <vector>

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

  /// `remark` goes on a line of its own under the row, in a terminal.
  void add(std::vector<std::string> cells, std::string remark = {});

  void print(std::ostream& out) const;
  void print_markdown(std::ostream& out) const;

 private:
  [[nodiscard]] std::vector<std::size_t> used_columns() const;

  std::vector<Column> columns_;
  std::vector<std::vector<std::string>> rows_;
  std::vector<std::string> remarks_;
};

}  // namespace headroom
