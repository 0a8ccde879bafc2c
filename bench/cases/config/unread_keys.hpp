#pragma once

#include "bench/cases/config/config_keys.hpp"

namespace headroom {

/// Once a config has been read, goes through the keys that nothing asked for. Returns a note for each that is
/// knowingly left out, and throws InputError for any other that may change attention.
std::vector<std::string> account_for_unread_keys(const ConfigKeys& config);

}  // namespace headroom
