#pragma once

// What `headroom find` prints. docs/find.md lists the JSON's keys.

#include <iosfwd>
#include <span>

#include "analysis/search/frontier.hpp"
#include "analysis/search/predict.hpp"

namespace headroom {

/// The searches are of one range. Those of one subject on several GPUs become a table.
void print_searches(std::span<const Search> searches, std::ostream& out);
void write_searches(std::span<const Search> searches, std::ostream& out);

void print_frontiers(std::span<const Frontier> frontiers, std::ostream& out);
void write_frontiers(std::span<const Frontier> frontiers, std::ostream& out);

void print_predictions(std::span<const Prediction> predictions, std::ostream& out);
void write_predictions(std::span<const Prediction> predictions, std::ostream& out);

}  // namespace headroom
