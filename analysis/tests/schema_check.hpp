#pragma once

#include <string>

namespace headroom {

/// Where and how a result file's text breaks result.schema.json. Empty if it does not. Unlike the published
/// schema, it refuses a key that the schema does not list, so that the two cannot drift apart.
std::string schema_faults(const std::string& text);

}  // namespace headroom
