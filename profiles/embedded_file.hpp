#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace headroom {

/// A text file compiled into the binary by CMake's `headroom_embed()`.
struct EmbeddedFile {
  std::string_view stem;  ///< The file's name without its last extension.
  std::string_view text;
};

inline std::vector<std::string_view> stems_of(std::span<const EmbeddedFile> files) {
  std::vector<std::string_view> stems;
  for (const EmbeddedFile& file : files) stems.push_back(file.stem);
  return stems;
}

}  // namespace headroom
