#pragma once

#include <iosfwd>

#include "analysis/result/result.hpp"

namespace headroom {

/// A recorded result for a terminal: its cases, its costliest kernels, its memory and every refusal.
void print_recording(const Result& result, std::ostream& out);

}  // namespace headroom
