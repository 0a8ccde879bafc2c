#include "analysis/text/colour.hpp"

#include <iostream>

#include <fmt/core.h>
#include <unistd.h>

#include "analysis/text/environment.hpp"

namespace headroom {

Painter::Painter(const std::ostream& out)
    : enabled_(&out == &std::cout && isatty(STDOUT_FILENO) == 1 && environment_or("NO_COLOR").empty() &&
               environment_or("TERM") != "dumb") {}

std::string Painter::operator()(Colour colour, std::string_view text) const {
  if (!enabled_ || colour == Colour::none) return std::string(text);
  return fmt::format("\x1b[3{}m{}\x1b[0m", static_cast<int>(colour), text);
}

}  // namespace headroom
