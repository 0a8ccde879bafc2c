#pragma once

#include <functional>

#include "bench/measure/fixture.hpp"
#include "profiles/cupti/recorder.hpp"

namespace headroom {

/// One case's use of the hooks. They are on only while the backend works, and never for the harness's inputs.
///
/// Another author's backend may allocate while it plans, or keep memory from one case to the next. So it has
/// one recorder for all its cases, which also sees each case planned and released.
class Profiler {
 public:
  Profiler(Card& card, const Case& c);

  /// Runs a step in which the backend may allocate or free memory, but launches nothing that counts.
  void watch_memory(const std::function<void()>& step);

  /// Allocates the workspace, runs the case once, and adds the profile to the row. Throws if the run fails.
  void profile(Fixture& fixture, Row& row);

  /// Why there are no hooks. Empty if there are.
  [[nodiscard]] const std::string& obstacle() const { return obstacle_; }

 private:
  /// Whether the hooks are now on.
  bool resume();

  Card& card_;
  bool is_built_in_;
  std::unique_ptr<Recorder> own_recorder_;
  std::unique_ptr<Recorder>& recorder_;
  std::string obstacle_;
};

}  // namespace headroom
