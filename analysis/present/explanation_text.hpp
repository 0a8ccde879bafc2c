#pragma once

// The paragraphs of a recording's summary that explain it. Each prints nothing if it has nothing to say.

#include <iosfwd>

#include "analysis/result/result.hpp"

namespace headroom {

/// " at train.py:12 in step", or nothing for an empty stack.
std::string at_site(const CallStack& stack);

/// Why the GPU waited in the step, and in the ranges in which it waited the longest.
void print_idle_time(const std::vector<Row>& rows, std::ostream& out);
void print_attention(const Row& run, std::ostream& out);
/// PyTorch's peaks, and the owners of the peak.
void print_peak(const Row& run, std::ostream& out);
void print_growth(const std::vector<Row>& rows, std::ostream& out);

}  // namespace headroom
