#pragma once

// Where a series of figures changes its level.

#include <span>
#include <vector>

namespace headroom {

struct LevelChange {
  std::size_t index = 0;  ///< Of the first value that shows it.
  double before = 0;
  double after = 0;
  bool is_creep = false;  ///< It built up over many values, none of which is a step from the one before.
};

struct NoisyChanges {
  std::vector<LevelChange> changes;
  double last_level = 0;
  /// The last value stands out above the rest. Only the next will tell a step from a disturbance.
  bool ends_high = false;
};

inline constexpr std::size_t kFewestNoisyValues = 4;

/// The changes of over `threshold`, as a fraction, in a series of at least `kFewestNoisyValues` positive
/// times. `false_alarms` is the chance of finding any in a flat series.
///
/// As in E-divisive, the series is cut where its parts differ most, and a cut stays only if it is
/// significant. The noise of log times is close to normal once lone spikes are removed, so the cuts minimise
/// squared error exactly, and Student's t takes the place of a permutation test, which could not reach the
/// small chances that hundreds of series need. Each stretch between cuts is then tested for a slope.
NoisyChanges noisy_changes(std::span<const double> values, double threshold, double false_alarms);

/// The changes in a series that has no noise. One counts once it is over both `threshold`, as a fraction, and
/// `floor`, since the last that counted.
std::vector<LevelChange> exact_changes(std::span<const double> values, double threshold, double floor);

/// Whether two levels differ by that much.
bool levels_differ(double a, double b, double threshold, double floor);

}  // namespace headroom
