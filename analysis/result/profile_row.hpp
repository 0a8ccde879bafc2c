#pragma once

// A profile as part of a row, and its failures in words. `run` and `record` both use these.

#include "analysis/result/result.hpp"

namespace headroom {

/// Sets the row's launches, memory and failed calls. It leaves the status alone.
void add_profile(const Profile& profile, Row& row);

/// Why the first refused launch was refused. Empty if none was.
std::optional<std::string> first_refusal(const Row& row);

std::string describe(const Fault& fault);

/// "cudaMalloc was refused during a stream capture".
std::string describe(const FailedCalls& calls);
bool ran_out_of_memory(const FailedCalls& calls);

}  // namespace headroom
