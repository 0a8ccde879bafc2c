#pragma once

#include <map>

#include "bench/measure/backends/backend.hpp"
#include "bench/measure/timer.hpp"
#include "bench/planning/defects.hpp"
#include "kernels/runtime/cublas.hpp"
#include "profiles/cupti/recorder.hpp"
#include "profiles/nvml.hpp"

namespace headroom {

struct Card;

/// Makes a case's Python backend. Only the Python worker has one.
using PythonLoader = std::function<std::unique_ptr<Backend>(const Case&, Card&)>;

/// An open GPU, and what all its cases share. Library handles are made here,
/// so that no case's peak counts them.
struct Card {
  /// Throws UnavailableError if there is no GPU.
  Card(int device, Defects active_defects, bool use_cupti);

  /// Made on first use.
  Backend& backend(const Case& c);
  [[nodiscard]] Context context() const;
  /// Gives back what an earlier case's kernels made the driver take for thread stacks.
  void shrink_stacks() const;

  PythonLoader load_python;
  GpuLimits gpu;
  Defects defects;
  bool hooks_wanted;
  Nvml nvml;
  Stream stream;
  Cublas cublas;
  Timer timer;
  /// Not measured under Compute Sanitizer, where they would take minutes and mean nothing.
  std::optional<Ceilings> ceilings;
  /// The same with FP8's compute ceiling, which the first case with FP8 inputs measures.
  std::optional<Ceilings> fp8_ceilings;
  /// By backend. See Profiler.
  std::map<std::string, std::unique_ptr<Recorder>> recorders;

 private:
  std::map<std::string, std::unique_ptr<Backend>> backends_;
  std::size_t stack_bytes_;
};

}  // namespace headroom
