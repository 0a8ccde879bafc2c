#pragma once

#include <iosfwd>
#include <string>
#include <string_view>

namespace headroom {

enum class Colour { none, red, green, yellow };

/// Colours text for one stream, if that is the standard output, a terminal, and NO_COLOR is not set.
class Painter {
 public:
  explicit Painter(const std::ostream& out);

  [[nodiscard]] std::string operator()(Colour colour, std::string_view text) const;

 private:
  bool enabled_;
};

}  // namespace headroom
