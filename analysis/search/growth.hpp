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

  /// The x past which y is over `limit`. Nothing if y does not grow.
  [[nodiscard]] std::optional<double> reaches(double limit) const;
};

inline constexpr std::size_t kFewestPoints = 4;
inline constexpr double kFitTolerance = 0.01;

/// The simplest of a constant, a rising line and a rising parabola that misses no point by more than
/// `kFitTolerance` of y's spread. Nothing if none does, or if there are too few points to tell.
std::optional<Growth> fit_growth(const std::vector<Point>& points);

}  // namespace headroom
