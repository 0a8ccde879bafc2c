#include "analysis/text/colour.hpp"

#include <cstdlib>
#include <iostream>

#include <fmt/core.h>
#include <unistd.h>

namespace headroom {
namespace {

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

Painter::Painter(const std::ostream& out)
    : enabled_(&out == &std::cout && isatty(STDOUT_FILENO) == 1 && environment("NO_COLOR").empty() &&
               environment("TERM") != "dumb") {}

std::string Painter::operator()(Colour colour, std::string_view text) const {
  if (!enabled_ || colour == Colour::none) return std::string(text);
  return fmt::format("\x1b[3{}m{}\x1b[0m", static_cast<int>(colour), text);
}

}  // namespace headroom
