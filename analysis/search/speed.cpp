#include "analysis/search/speed.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "analysis/statistics/median.hpp"

namespace headroom {
namespace {

const double kLeastStep = std::log(kSpeedCliffRatio);
/// A gap is halved from half of a cliff on: across a wide gap, the trend is known only roughly.
const double kSuspectStep = kLeastStep / 2;
/// From here on, a gap is not dismissed on single attempts.
const double kDoubtfulStep = kSuspectStep / 3;
constexpr double kLeastTrendWidth = 0.35;  ///< A slope is taken over at least a 1.4-fold range of values.
constexpr double kSteepestTrend = 4;
constexpr std::size_t kFewestAttempts = 3;
constexpr std::size_t kMostAttempts = 9;

/// One timed value.
struct Timed {
  int64_t value = 0;
  std::span<const double> logs;
  std::size_t attempts = 0;
};

/// The attempt a third of the way up, which is the fastest of up to three: a disturbance only ever slows a
/// run, and on a shared GPU it may slow most of them.
double typical_log(std::span<const double> logs) {
  std::vector<double> sorted(logs.begin(), logs.end());
  std::ranges::sort(sorted);
  return sorted[(sorted.size() - 1) / 3];
}

/// From one timed value to the next.
struct Gap {
  Timed below;
  Timed above;
  bool is_closed = false;  ///< Its ends are neighbours.

  [[nodiscard]] double width() const {
    return std::log1p(static_cast<double>(above.value - below.value) / static_cast<double>(below.value));
  }
  [[nodiscard]] double rise() const { return typical_log(above.logs) - typical_log(below.logs); }
  [[nodiscard]] std::size_t attempts() const { return std::min(below.attempts, above.attempts); }
  /// Whether it is too steep to be part of any trend.
  [[nodiscard]] bool is_sheer() const {
    return is_closed && (rise() < -kSuspectStep || rise() > 2 * width() + kSuspectStep);
  }

  /// Three standard errors of `rise()`, from the differences between successive attempts.
  [[nodiscard]] double noise() const {
    constexpr double kLeastDeviation = 0.02;
    constexpr double kMedianDifference = 0.954;  // Of two normal values, in deviations.
    constexpr double kErrorOfTwoMedians = 1.77;  // The root of 2 x pi / 2.
    std::vector<double> differences;
    for (const std::span<const double> logs : {below.logs, above.logs}) {
      for (std::size_t i = 1; i < logs.size(); ++i) differences.push_back(std::abs(logs[i] - logs[i - 1]));
    }
    if (differences.empty()) return HUGE_VAL;
    const double deviation = std::max(median(differences) / kMedianDifference, kLeastDeviation);
    return 3 * kErrorOfTwoMedians * deviation / std::sqrt(static_cast<double>(attempts()));
  }
};

/// The slope beside a gap, to the left (-1) or the right (1), leaving out the steps already located.
std::optional<double> slope_beside(std::span<const Gap> gaps, std::ptrdiff_t place, int direction) {
  const double wanted = std::max(0.9 * gaps[place].width(), kLeastTrendWidth);
  double width = 0;
  double rise = 0;
  for (auto i = place + direction; i >= 0 && i < std::ssize(gaps) && width < wanted; i += direction) {
    if (gaps[i].is_sheer()) continue;
    width += gaps[i].width();
    rise += gaps[i].rise();
  }
  if (width < gaps[place].width() / 4) return std::nullopt;
  return std::clamp(rise / width, 0.0, kSteepestTrend);
}

/// How far a gap's rise is from what the trends on its sides would give.
struct Surprise {
  double likely = 0;  ///< Against the most likely trend. It decides where to look.
  double certain =
      0;  ///< The rise beyond the steepest plausible trend, or the plain fall. It decides the verdict.
};

Surprise surprise_of(std::span<const Gap> gaps, std::ptrdiff_t place) {
  constexpr double kSharpestBend = 1;  // From one doubling to the next, as when a kernel fills the GPU.
  const std::optional<double> left = slope_beside(gaps, place, -1);
  const std::optional<double> right = slope_beside(gaps, place, 1);
  // Time bends upwards as fixed costs fade. At an end of the range, the missing side may be flatter or
  // steeper.
  const double before = left.value_or(right.value_or(0) / 2);
  const double after = right.value_or(before);
  const double steepest = std::max(before, right.value_or(left.value_or(1) + kSharpestBend));
  const double width = gaps[place].width();
  const double rise = gaps[place].rise();
  const double excess = rise - (before + after) / 2 * width;
  const double shortfall = rise - std::min(before, after) * width;
  return {excess > 0 ? excess : std::min(shortfall, 0.0), rise < 0 ? -rise : rise - steepest * width};
}

void judge_neighbours(const Gap& gap, double step, SpeedJudge::Reading& reading) {
  if (step < kSuspectStep) return;
  const bool decided = gap.attempts() >= kFewestAttempts && std::abs(step - kLeastStep) > gap.noise();
  if (!decided && gap.attempts() < kMostAttempts) {
    for (const Timed& end : {gap.below, gap.above}) {
      if (end.attempts == gap.attempts()) reading.wanted.insert(end.value);
    }
    reading.open.push_back({gap.below.value, gap.above.value});
  } else if (step > kLeastStep) {
    (step > gap.noise() ? reading.cliffs : reading.open).push_back({gap.below.value, gap.above.value});
  }
}

/// A second attempt, and a third if the first two disagree.
bool needs_another_attempt(const Timed& timed) {
  const auto [fastest, slowest] = std::ranges::minmax(timed.logs);
  return timed.attempts < (slowest - fastest > kDoubtfulStep ? kFewestAttempts : 2);
}

/// Slow attempts on both sides of a step spread it over three gaps, none of which is then suspect. So the
/// values that a doubtful gap is judged by are timed again: its own ends, and those of the gaps beside it.
void repeat_around_doubts(std::span<const Gap> gaps, std::span<const Surprise> surprises,
                          std::set<int64_t>& wanted) {
  for (std::size_t i = 0; i < gaps.size(); ++i) {
    if (gaps[i].is_closed || std::abs(surprises[i].likely) < kDoubtfulStep) continue;
    for (std::size_t near = i > 0 ? i - 1 : 0; near <= i + 1 && near < gaps.size(); ++near) {
      for (const Timed& end : {gaps[near].below, gaps[near].above}) {
        if (needs_another_attempt(end)) wanted.insert(end.value);
      }
    }
  }
}

/// `gaps` follow each other with no failure between them.
void read_stretch(std::span<const Gap> gaps, const SearchRange& range, SpeedJudge::Reading& reading) {
  std::set<int64_t>& wanted = reading.wanted;
  std::vector<Surprise> surprises(gaps.size());
  for (std::ptrdiff_t i = 0; i < std::ssize(gaps); ++i) surprises[i] = surprise_of(gaps, i);
  // A lone slow attempt would send the search up one side of it and down the other.
  const auto ends_in_spike = [&](std::size_t i) {
    return i + 1 < gaps.size() && gaps[i].above.attempts == 1 && surprises[i].likely > kSuspectStep &&
           surprises[i + 1].likely < -kSuspectStep;
  };
  for (std::size_t i = 0; i < gaps.size(); ++i) {
    const Gap& gap = gaps[i];
    if (gap.is_closed) {
      judge_neighbours(gap, surprises[i].certain, reading);
    } else if (std::abs(surprises[i].likely) > kSuspectStep) {
      reading.open.push_back({gap.below.value, gap.above.value});
      if (i > 0 && ends_in_spike(i - 1)) {
        wanted.insert(gap.below.value);
      } else {
        wanted.insert(ends_in_spike(i) ? gap.above.value : range.middle(gap.below.value, gap.above.value));
      }
    }
  }
  if (wanted.empty()) repeat_around_doubts(gaps, surprises, wanted);
}

/// The deepest fall from one value to any larger one, where it is not just a cliff over again.
std::optional<Gap> deepest_fall(std::span<const Gap> gaps, std::span<const SpeedJudge::Step> cliffs) {
  std::optional<Gap> deepest;
  std::optional<Timed> slowest;
  for (const Gap& gap : gaps) {
    if (!slowest || typical_log(gap.below.logs) > typical_log(slowest->logs)) slowest = gap.below;
    if (std::ranges::count(cliffs, gap.below.value, &SpeedJudge::Step::below) > 0) {
      slowest.reset();
    } else if (const Gap fall{*slowest, gap.above};
               fall.rise() < (deepest ? deepest->rise() : -kSuspectStep)) {
      deepest = fall;
    }
  }
  return deepest;
}

}  // namespace

void SpeedJudge::add(int64_t value, const Trial& trial) {
  ++attempts_[value];
  if (value > 0 && trial.passed() && trial.row.timing && trial.row.timing->seconds > 0)
    log_seconds_[value].push_back(std::log(trial.row.timing->seconds));
}

std::optional<double> SpeedJudge::seconds_at(int64_t value) const {
  const auto logs = log_seconds_.find(value);
  return logs == log_seconds_.end() ? std::nullopt : std::optional(std::exp(typical_log(logs->second)));
}

SpeedJudge::Reading SpeedJudge::read(const SearchRange& range, const Trials& trials) const {
  std::vector<std::vector<Gap>> stretches(1);
  Timed previous;  // It has no logs at the start of a stretch.
  for (const auto& [value, trial] : trials) {
    if (!trial.passed() || !log_seconds_.contains(value)) {
      if (!std::exchange(previous, {}).logs.empty()) stretches.emplace_back();
      continue;
    }
    const Timed timed{value, log_seconds_.at(value), attempts_.at(value)};
    if (!previous.logs.empty())
      stretches.back().push_back({previous, timed, range.middle(previous.value, value) == previous.value});
    previous = timed;
  }
  Reading reading;
  for (const std::vector<Gap>& gaps : stretches) {
    read_stretch(gaps, range, reading);
    const std::optional<Gap> fall = deepest_fall(gaps, reading.cliffs);
    if (!fall || !reading.wanted.empty()) continue;
    if (fall->attempts() < kFewestAttempts) {
      reading.wanted.insert((fall->below.attempts <= fall->above.attempts ? fall->below : fall->above).value);
    } else if (-fall->rise() > fall->noise() && !reading.inversion) {
      reading.inversion = {fall->below.value, fall->above.value};
    }
  }
  return reading;
}

}  // namespace headroom
