#pragma once

// What `headroom history` prints and draws. docs/history.md lists the JSON's keys.

#include <iosfwd>

#include "analysis/history/history.hpp"

namespace headroom {

void print_text(const History& history, std::ostream& out);
void print_json(const History& history, std::ostream& out);

/// One HTML page that needs no network, with a chart of each series.
std::string history_page(const History& history);

}  // namespace headroom
