#pragma once

// A model as `describe` and `list models` show it. Its heads are already those of one among `ranks`.

#include <ostream>

#include "analysis/json/json.hpp"
#include "bench/cases/model.hpp"

namespace headroom {

void print_model(const Model& model, int64_t ranks, std::ostream& out);
Json model_json(const Model& model, int64_t ranks);

/// "10 full, 52 with a window of 1,024".
std::string layers_in_brief(const Model& model);

}  // namespace headroom
