#pragma once

#include <string>
#include <vector>

#include "analysis/compare/compare.hpp"

namespace headroom {

/// The most cases, over all inputs, that one page holds. A browser stays responsive up to about here.
inline constexpr std::size_t kMaxReportCases = 20'000;

/// One HTML page that needs no network. Each input is a result file or a folder of runs, and has a colour of
/// its own in every chart. Each one after the first is compared with the first. Throws InputError.
std::string report_page(const std::vector<std::string>& inputs, const CompareOptions& options = {});

}  // namespace headroom
