#pragma once

#include <stdexcept>

namespace headroom {

/// The caller asked for something malformed. The message is one line that names the value and the fix.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The request is well formed, but this machine or these files cannot serve it: no GPU, say.
class UnavailableError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace headroom
