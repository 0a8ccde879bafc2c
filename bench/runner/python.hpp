#pragma once

// The command's side of Python backends. Python hosts their worker, so the C++ product needs none of its own.

#include <map>

#include "bench/cases/selection.hpp"

namespace headroom {

/// The command that runs a module of the headroom_gpu package, under $HEADROOM_PYTHON or else python3.
std::vector<std::string> python_command(std::string_view module);
/// What that command needs in its environment to find the package of this build.
std::map<std::string, std::string> python_environment();

/// Whether a backend can run here.
struct Availability {
  std::string version;  ///< Empty if it cannot.
  std::string how_to_install;
};

/// Of every built-in backend, by name. It asks Python, but imports no peer.
std::map<std::string, Availability, std::less<>> backend_availability();

/// Before any GPU work: leaves out the backends of `all` that are not installed, and throws InputError for a
/// Python file with a syntax error or without its function.
void settle_backends(Selection& selection);

}  // namespace headroom
