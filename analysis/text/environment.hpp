#pragma once

#include <cstdlib>
#include <string>

namespace headroom {

/// A variable's value, or `otherwise` if it is unset or empty, as with the shell's ${name:-otherwise}.
inline std::string environment_or(const char* name, const std::string& otherwise = {}) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

}  // namespace headroom
