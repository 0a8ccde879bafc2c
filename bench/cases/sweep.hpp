#pragma once

#include <map>
#include <span>
#include <vector>

#include "bench/cases/axes.hpp"

namespace headroom {

/// The most combinations that one command expands.
inline constexpr int64_t kMaxSweepCases = 200'000;

/// Values for some axes, by their place in `axes()`. It stands for every combination of them.
using Sweep = std::map<std::size_t, std::vector<Setting>>;

/// The cases of `sweeps`, where an axis in `overrides` replaces each sweep's own values. The backend varies
/// fastest, so that contenders are timed side by side, and a case that comes up twice is kept once.
///
/// A case ignores an axis that has no effect on it. Throws InputError if every case would ignore one, for a
/// case that makes no sense, and past `kMaxSweepCases`.
std::vector<Case> expand(std::span<const Sweep> sweeps, const Sweep& overrides = {});

/// Throws InputError if the sweep has both a model and heads.
void require_one_geometry(const Sweep& sweep);

}  // namespace headroom
