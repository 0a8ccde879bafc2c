#pragma once

// Writing a file that the user named, without harming what is there. The path "-" is standard output.

#include <filesystem>
#include <functional>
#include <iosfwd>
#include <span>
#include <string>

#include "analysis/result/result.hpp"

namespace headroom {

/// Creates a missing folder, and throws InputError if `path` cannot be written. Harms no existing file.
void require_writable(const std::filesystem::path& path);

/// Throws InputError if writing to `path` would replace one of `inputs`, under whatever name.
void require_not_an_input(const std::filesystem::path& path, std::span<const std::string> inputs);

/// Whether `path` can be written but must not be replaced: a device, a pipe, or a descriptor that we were
/// given, such as /dev/stdout, even if that is open on a plain file.
bool is_stream(const std::filesystem::path& path);
bool is_standard_output(const std::filesystem::path& path);

/// Replaces the file in one step: a kill or a full disk leaves the old one whole. The new file has the old
/// one's permissions. A stream is appended to. Throws InputError.
void save_file(const std::filesystem::path& path, const std::function<void(std::ostream&)>& write);
void save_result(const Result& result, const std::filesystem::path& path);

/// Where a run keeps its rows while an earlier file is still at `path`. It gets that file's permissions.
inline std::filesystem::path partial_path(std::filesystem::path path) { return path += ".partial"; }

}  // namespace headroom
