#pragma once

#include <iosfwd>

#include "analysis/compare/by_axis.hpp"
#include "analysis/compare/compare.hpp"

namespace headroom {

/// GitHub refuses a longer comment.
inline constexpr std::size_t kMaxCommentBytes = 65'536;

/// About a screen, unless `all` asks for every changed case with its name in full.
void print_text(const Comparison& comparison, bool all, std::ostream& out);
void print_text(const AxisComparison& comparison, std::ostream& out);

/// Fits a pull-request comment, unless `all` asks for every case.
void print_markdown(const Comparison& comparison, bool all, std::ostream& out);
void print_markdown(const AxisComparison& comparison, bool all, std::ostream& out);

/// Every case, one a line.
void print_json(const Comparison& comparison, std::ostream& out);
void print_json(const AxisComparison& comparison, std::ostream& out);

}  // namespace headroom
