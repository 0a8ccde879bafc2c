#pragma once

#include <string>

namespace headroom {

/// False in a build without Valijson. `schema_faults` then finds nothing, and the tests of the schema are
/// skipped.
bool can_check_schema();

/// Where and how a result file's text breaks result.schema.json. Empty if it does not. Unlike the published
/// schema, it refuses a key that the schema does not list, so that the two cannot drift apart.
std::string schema_faults(const std::string& text);

}  // namespace headroom
