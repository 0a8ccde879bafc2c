#pragma once

// A comparison in the order in which a person should read it. The terminal, Markdown and the report all show
// this, so they cannot disagree. Nothing in it is escaped yet.

#include <string>
#include <vector>

#include "analysis/compare/compare.hpp"
#include "analysis/present/rerun.hpp"

namespace headroom {

struct Digest {
  struct Entry {
    std::string name;
    std::vector<std::string> details;
    Commands commands;
  };

  /// The cases whose worst finding is of one kind, worst first.
  struct Section {
    Change change = Change::broke;
    bool is_regression = false;
    std::size_t cases = 0;  ///< How many there are. `entries` may hold fewer.
    std::string advice;
    std::vector<Entry> entries;
  };

  std::string base;  ///< Which files each side is.
  std::string next;
  std::string tally;  ///< "2 broke, 1 slower, 11 unchanged".
  std::vector<Section> sections;
  std::string closing;  ///< The unchanged cases and the mean time, in one line.
};

/// How many cases a section lists: those that ask for action get more room than those that only inform.
struct DigestSize {
  std::size_t urgent = 0;
  std::size_t other = 0;
};

Digest digest_of(const Comparison& comparison, DigestSize size);

}  // namespace headroom
