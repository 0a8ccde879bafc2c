#include "analysis/search/growth.hpp"

#include <algorithm>
#include <cmath>

namespace headroom {
namespace {

/// Least squares, by Gauss-Jordan elimination of the normal equations. x is scaled to at most 1 meanwhile,
/// which keeps them well conditioned.
Growth least_squares(const std::vector<Point>& points, int degree) {
  double scale = 1;
  for (const Point& point : points) scale = std::max(scale, point.x);
  const int unknowns = degree + 1;
  std::array<std::array<double, 4>, 3> rows{};
  for (const auto& [x, y] : points) {
    for (int i = 0; i < unknowns; ++i) {
      for (int j = 0; j < unknowns; ++j) rows[i][j] += std::pow(x / scale, i + j);
      rows[i][3] += y * std::pow(x / scale, i);
    }
  }
  for (int pivot = 0; pivot < unknowns; ++pivot) {
    for (int i = 0; i < unknowns; ++i) {
      const double factor = i == pivot ? 0 : rows[i][pivot] / rows[pivot][pivot];
      for (int j = 0; j < 4; ++j) rows[i][j] -= factor * rows[pivot][j];
    }
  }
  Growth growth{.degree = degree};
  for (int i = 0; i < unknowns; ++i) growth.terms[i] = rows[i][3] / rows[i][i] / std::pow(scale, i);
  return growth;
}

}  // namespace

std::optional<double> Growth::reaches(double limit) const {
  if (degree == 0) return std::nullopt;
  const auto [constant, linear, square] = terms;
  const double room = limit - constant;
  // The larger root, in the form that also holds for a line.
  return room <= 0 ? 0 : 2 * room / (linear + std::sqrt(linear * linear + 4 * square * room));
}

std::optional<Growth> fit_growth(const std::vector<Point>& points) {
  if (points.size() < kFewestPoints) return std::nullopt;
  const auto [least, most] = std::minmax_element(points.begin(), points.end(),
                                                 [](const Point& a, const Point& b) { return a.y < b.y; });
  const double spread = most->y - least->y;
  if (spread == 0) return Growth{.terms = {most->y}};
  // Two points more than unknowns, so that a fit is evidence.
  for (int degree = 1; degree <= 2 && degree + 3 <= std::ssize(points); ++degree) {
    const Growth growth = least_squares(points, degree);
    const auto is_close = [&](const Point& p) {
      return std::abs(growth.terms[0] + p.x * (growth.terms[1] + p.x * growth.terms[2]) - p.y) <=
             kFitTolerance * spread;
    };
    if (growth.terms[degree] > 0 && std::ranges::all_of(points, is_close)) return growth;
  }
  return std::nullopt;
}

}  // namespace headroom
