#pragma once

// The inverse of analysis/result/write.hpp. Keys that this version does not know are ignored.

#include "analysis/json/document.hpp"
#include "analysis/result/result.hpp"

namespace headroom {

Row read_native_row(const JsonValue& json);
Context read_native_context(const JsonValue& json);

}  // namespace headroom
