#pragma once

// Warnings about a comparison as a whole, such as files that lost rows or a kernel that never ran.

#include <span>

#include <fmt/core.h>

#include "analysis/compare/compare.hpp"

namespace headroom {

/// The GPU, the kind of result, the build, the versions and the defects, where the sides differ in them.
std::vector<Difference> differences_between(std::span<const FileInfo> base, std::span<const FileInfo> next);

/// Why the sides did different work, which no verdict can be given on: they replayed different traces.
std::optional<std::string> different_traces(std::span<const Difference> differences);

/// Notes each model whose config differs, since a larger cache or more heads are no finding by themselves.
void add_model_caveats(Comparison& comparison);

/// Notes each file that needed repair, and objects to each that may have lost rows or is out of date.
void add_file_caveats(const std::vector<FileInfo>& files, std::vector<std::string>& notes,
                      std::vector<std::string>& objections);

/// Says whether both sides ran the same kernels.
void add_kernel_caveats(Comparison& comparison);

/// Says where each expected kernel ran, and objects if that was on neither side.
void add_expected_kernel_caveats(Comparison& comparison, const CompareOptions& options);

/// Says where the runs of one side are of different commits, builds or settings. It objects if the scatter
/// between them leaves a slowdown in doubt.
void add_pooling_caveats(Comparison& comparison, const CompareOptions& options);

/// Says how times were judged, and which cases could not show a change. Objects if most cases are slower
/// although the noise leaves each of them in doubt.
void add_time_caveats(Comparison& comparison, const CompareOptions& options);

/// Objects to lost metrics, and notes budgets that applied to no case. Throws InputError for a counter that
/// no row has.
void add_gate_caveats(Comparison& comparison, const CompareOptions& options);

/// Whether some case is slower by more than `threshold`, but not clear of the noise.
bool has_doubtful_slowdown(const Comparison& comparison, double threshold);

/// Adds `text`, with "3 cases" in place of its `{}`, unless there are no such cases.
void add_for_cases(std::vector<std::string>& lines, std::size_t cases, fmt::format_string<std::string> text);

}  // namespace headroom
