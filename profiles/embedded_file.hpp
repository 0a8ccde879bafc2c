#pragma once

#include <span>
#include <string_view>

namespace headroom {

/// A text file compiled into the binary by CMake's `headroom_embed()`.
struct EmbeddedFile {
  std::string_view stem;  ///< The file's name without its last extension.
  std::string_view text;
};

}  // namespace headroom
