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
  /// The case's name, with `*` for the axis's value.
  [[nodiscard]] std::string name() const;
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

  std::vector<Trial> operator()(std::span<const int64_t> values);

  /// The card that the trials so far ran on, if any was recorded.
  [[nodiscard]] const std::optional<GpuLimits>& gpu() const { return gpu_; }
  /// Why none was, otherwise.
  [[nodiscard]] const std::string& why_no_gpu() const { return why_no_gpu_; }

 private:
  std::vector<std::string> command_;
  std::string axis_;
  RecordSettings settings_;
  std::optional<GpuLimits> gpu_;
  std::string why_no_gpu_;
};

}  // namespace headroom
