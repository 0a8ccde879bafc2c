#pragma once

#include <functional>

#include "bench/measure/fixture.hpp"

namespace headroom {

/// Runs the timing loop: calls `sample` `count` times. Each call gives seconds per call of the case.
using SampleLoop = std::function<void(int64_t count, const std::function<double()>& sample)>;

/// Captures a checked fixture's graph, takes a pilot to choose the number of samples, and then takes them as
/// the case's `timing` axis asks. Anything that a reader of the time should know is added to `notes`.
Timing time_case(Card& card, Fixture& fixture, const Case& c, const SampleLoop& loop,
                 std::vector<std::string>& notes);

}  // namespace headroom
