#pragma once

#include "analysis/result/call_site.hpp"
#include "analysis/result/result.hpp"

namespace headroom {

/// The fallback that a row took, in words. Empty if it took none.
inline std::string fallback_of(const Row& row) {
  for (const AttentionUse& use : row.explanation.attention) {
    if (use.path == kUnfusedPath)
      return "attention is unfused" + (use.stack.empty() ? "" : ", at " + call_site(use.stack));
  }
  return row.fallbacks > 0 && !row.notes.empty() ? row.notes.front() : "";
}

}  // namespace headroom
