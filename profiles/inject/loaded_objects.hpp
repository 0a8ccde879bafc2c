#pragma once

// The program and the shared libraries in this process, as the dynamic linker sees them.

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include <link.h>

namespace headroom {

/// Valid for as long as the object stays loaded.
struct LoadedObject {
  std::string_view path;
  std::uintptr_t base = 0;  ///< What is added to an address in the file.
  std::span<const ElfW(Phdr)> segments;

  [[nodiscard]] std::string_view file_name() const { return path.substr(path.rfind('/') + 1); }

  /// The entry through which the object calls a function of another library. Null if it imports no such one.
  [[nodiscard]] void** import_slot(std::string_view symbol) const;
  /// Points an entry at another function. False if the entry cannot be written.
  bool redirect(void** slot, void* function) const;
};

std::optional<LoadedObject> object_at(const void* address);
std::optional<LoadedObject> object_named(std::string_view file_name);

/// How many objects have ever been loaded. While it stays the same, there is nothing new to find.
std::uint64_t load_count();

}  // namespace headroom
