#pragma once

// The parts of a recorded row that say where its memory went, why the GPU waited and which attention ran.

#include "analysis/record/tally.hpp"
#include "analysis/result/result.hpp"

namespace headroom {

// The row must have its launches already.
void explain_run(const Tallies& tallies, Row& row);
void explain_range(const Tally& tally, const Tallies& tallies, Row& row);

}  // namespace headroom
