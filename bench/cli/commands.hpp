#pragma once

// The subcommands of `headroom`. Each returns its exit code, or throws InputError or UnavailableError.

#include "bench/cases/command_line.hpp"

namespace headroom {

inline constexpr int kExitOk = 0;
inline constexpr int kExitFinding = 1;
inline constexpr int kExitBadInput = 2;
inline constexpr int kExitUnavailable = 3;

int run_command(Arguments arguments);
int plan_command(Arguments arguments);
int find_command(Arguments arguments);
int record_command(Arguments arguments);
int compare_command(Arguments arguments);
int ab_command(Arguments arguments);
int bisect_command(Arguments arguments);
int history_command(Arguments arguments);
int report_command(Arguments arguments);
int merge_command(Arguments arguments);
int describe_command(Arguments arguments);
int list_command(Arguments arguments);

}  // namespace headroom
