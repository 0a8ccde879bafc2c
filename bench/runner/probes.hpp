#pragma once

// The three kinds of trial that `headroom find` makes.

#include "analysis/search/search.hpp"
#include "bench/cases/selection.hpp"
#include "bench/process/recorded_run.hpp"

namespace headroom {

/// A case with one axis left open.
struct OpenCase {
  Case base;
  std::size_t axis = 0;

  /// Throws InputError for a value that makes no sense.
  [[nodiscard]] Case at(int64_t value) const;
  /// The same, with another axis set. Whether that makes sense shows in `at()`.
  [[nodiscard]] OpenCase with(std::size_t other_axis, int64_t value) const;
  /// The case's name, with `*` for the axis's value, and for that of a second axis.
  [[nodiscard]] std::string name(std::optional<std::size_t> second_axis = {}) const;
};

/// Plans the case. A value is set aside if the inputs take more than `input_share` of the card.
Probe planned_probe(const OpenCase& open, const GpuLimits& gpu, const Defects& defects,
                    double input_share = 1);

/// The fixtures need room of their own beside the inputs.
inline constexpr double kMeasuredInputShare = 0.9;

/// Runs the case in workers, on the card that `gpu` describes.
Probe measured_probe(const OpenCase& open, const GpuLimits& gpu, const Selection& settings, Seconds timeout);

/// Records a fresh process of the command for each value, which takes the place of `{axis}` in its words.
class CommandProbe {
 public:
  /// Throws InputError if no word has that place.
  CommandProbe(std::vector<std::string> command, std::string axis, RecordSettings settings);

  /// Puts `value` in the place of `{name}` too, from now on. Throws as the constructor does.
  void fix(const std::string& name, int64_t value);

  std::vector<Trial> operator()(std::span<const int64_t> values);

  /// The card that the trials so far ran on, if any was recorded.
  [[nodiscard]] const std::optional<GpuLimits>& gpu() const { return gpu_; }
  /// Why none was, otherwise.
  [[nodiscard]] const std::string& why_no_gpu() const { return why_no_gpu_; }

 private:
  std::vector<std::string> command_;
  std::string axis_;
  std::map<std::string, int64_t> values_;  ///< By their place in the command: "{n}".
  RecordSettings settings_;
  std::optional<GpuLimits> gpu_;
  std::string why_no_gpu_;
};

}  // namespace headroom
