#pragma once

#include <string>

#include "analysis/compare/compare.hpp"

namespace headroom {

/// Bash commands for one case, safe to paste whatever its name holds. Empty where the file does not say how.
struct Commands {
  std::string rerun;
  std::string nsight;
};

Commands commands_for(const CaseSummary& summary, const FileInfo& file);

/// For the new side's case, or for the base's if it is gone.
Commands commands_for(const CaseComparison& pair, const Comparison& comparison);

}  // namespace headroom
