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

std::optional<Growth> fit_growth(const std::vector<Point>& points, double tolerance) {
  if (points.size() < kFewestPoints) return std::nullopt;
  const auto [least, most] = std::ranges::minmax(points, {}, &Point::y);
  const double spread = most.y - least.y;
  if (spread == 0) return Growth{.terms = {most.y}};
  // Two points more than unknowns, so that a fit is evidence.
  for (int degree = 1; degree <= 2 && degree + 3 <= std::ssize(points); ++degree) {
    const Growth growth = least_squares(points, degree);
    const auto is_close = [&](const Point& p) {
      return std::abs(growth.at(p.x) - p.y) <= tolerance * spread;
    };
    if (growth.terms[degree] > 0 && std::ranges::all_of(points, is_close)) return growth;
  }
  return std::nullopt;
}

std::pair<double, double> Trend::reaches_between(double limit) const {
  double least = growth.reaches(limit).value_or(HUGE_VAL);
  double most = least;
  for (std::size_t left_out = 0; left_out < points.size(); ++left_out) {
    std::vector<Point> rest = points;
    rest.erase(rest.begin() + static_cast<std::ptrdiff_t>(left_out));
    const double x = least_squares(rest, growth.degree).reaches(limit).value_or(HUGE_VAL);
    if (!std::isfinite(x) || x < 0) continue;
    least = std::min(least, x);
    most = std::max(most, x);
  }
  return {least, most};
}

std::optional<Trend> fit_trend(const std::vector<Point>& points) {
  for (const double tolerance : {kFitTolerance / 10, kFitTolerance}) {
    for (auto first = points.begin(); first != points.end(); ++first) {
      std::vector<Point> tail(first, points.end());
      const std::optional<Growth> growth = fit_growth(tail, tolerance);
      // A flat tail after a rise may be one tread of a staircase.
      if (growth && (growth->degree > 0 || first == points.begin())) return Trend{*growth, std::move(tail)};
    }
  }
  return std::nullopt;
}

}  // namespace headroom
