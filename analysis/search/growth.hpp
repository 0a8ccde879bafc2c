#pragma once

#include <array>
#include <optional>
#include <vector>

namespace headroom {

struct Point {
  double x = 0;
  double y = 0;
};

/// y as a polynomial of x, of degree two at most.
struct Growth {
  std::array<double, 3> terms{};  ///< The constant first.
  int degree = 0;

  [[nodiscard]] double at(double x) const { return terms[0] + x * (terms[1] + x * terms[2]); }
  /// The x past which y is over `limit`. Nothing if y does not grow.
  [[nodiscard]] std::optional<double> reaches(double limit) const;
};

inline constexpr std::size_t kFewestPoints = 4;
inline constexpr double kFitTolerance = 0.01;

/// The simplest of a constant, a rising line and a rising parabola that misses no point by more than
/// `tolerance` of y's spread. Nothing if none does, or if there are too few points to tell.
std::optional<Growth> fit_growth(const std::vector<Point>& points, double tolerance = kFitTolerance);

/// A curve that the points with the largest x follow, and those points.
struct Trend {
  Growth growth;
  std::vector<Point> points;

  /// The least and the greatest x at which it may reach `limit`, by the fits that each leave out one point.
  [[nodiscard]] std::pair<double, double> reaches_between(double limit) const;
};

/// A peak is the greatest of several curves, and the smallest sizes may lie on another than the largest do.
/// So the first points are left out until the rest fit. A close fit to a few is preferred to a loose fit to
/// all.
std::optional<Trend> fit_trend(const std::vector<Point>& points);

}  // namespace headroom
