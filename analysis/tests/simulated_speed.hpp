#pragma once

// Programs whose time has a known shape, searched under noise. The tests and `gate_simulation` share them.

#include <algorithm>
#include <cmath>
#include <random>

#include "analysis/search/search.hpp"

namespace headroom {

struct SpeedShape {
  const char* name;
  int64_t high;
  std::vector<int64_t> edges;  ///< The last value before each cliff.
  double (*microseconds)(double);
};

inline const std::vector<SpeedShape> kSpeedShapes{
    {"a split rule that flips", 128, {16}, [](double n) { return n <= 16 ? 12 + 16.7 * n : 1860 + n; }},
    {"1.4x on a line", 1024, {300}, [](double n) { return (20 + n) * (n > 300 ? 1.4 : 1); }},
    {"1.4x at a small size", 128, {11}, [](double n) { return (20 + 3 * n) * (n > 11 ? 1.4 : 1); }},
    {"1.4x on a parabola", 4096, {777}, [](double n) { return (500 + n * n) * (n > 777 ? 1.4 : 1); }},
    {"a drop to half", 1024, {99}, [](double n) { return (20 + n) * (n > 99 ? 0.5 : 1); }},
    {"a line", 1024, {}, [](double n) { return 20 + n; }},
    {"a line through zero", 1024, {}, [](double n) { return n; }},
    {"a parabola", 1024, {}, [](double n) { return 2000 + n * n; }},
    {"a parabola through zero", 1024, {}, [](double n) { return n * n; }},
    {"flat, then a line", 1024, {}, [](double n) { return std::max(n, 50.0); }},
};

struct SpeedOutcome {
  bool is_right = false;
  int64_t attempts = 0;
};

/// Each attempt has normal noise of `noise`, and one in thirty is slower by 20% to 100%. On a shared GPU,
/// every other attempt is also slower by up to 18%.
inline SpeedOutcome search_shape(const SpeedShape& shape, double noise, std::mt19937& random,
                                 bool shares_gpu = false) {
  SpeedOutcome outcome;
  const auto probe = [&](std::span<const int64_t> values) {
    std::vector<Trial> trials;
    for (const int64_t value : values) {
      double factor = std::exp(std::normal_distribution(0.0, noise)(random));
      if (random() % 30 == 0) factor *= std::uniform_real_distribution(1.2, 2.0)(random);
      if (shares_gpu && random() % 2 == 0) factor *= std::uniform_real_distribution(1.0, 1.18)(random);
      const double seconds = 1e-6 * factor * shape.microseconds(static_cast<double>(value));
      trials.push_back({Row{.timing = Timing{.seconds = seconds}}});
    }
    outcome.attempts += std::ssize(values);
    return trials;
  };
  const Search found = search({"n", 1, shape.high}, probe, {.judges_speed = true});
  outcome.is_right = !found.unsettled && std::ranges::equal(found.cliffs, shape.edges, {}, &Cliff::below);
  return outcome;
}

}  // namespace headroom
