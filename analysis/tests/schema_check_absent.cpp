#include "analysis/tests/schema_check.hpp"

namespace headroom {

bool can_check_schema() { return false; }

std::string schema_faults(const std::string& /*text*/) { return ""; }

}  // namespace headroom
