#pragma once

#include <filesystem>
#include <functional>
#include <iosfwd>

#include "analysis/result/result.hpp"

namespace headroom {

/// Creates a missing folder, and throws InputError if `path` cannot be written. Harms no existing file.
void require_writable(const std::filesystem::path& path);

/// Whether `path` is a device or a pipe, such as /dev/stdout, which can be written but not replaced.
bool is_stream(const std::filesystem::path& path);

/// Replaces the file in one step: a kill or a full disk leaves the old one whole. Throws InputError.
void save_file(const std::filesystem::path& path, const std::function<void(std::ostream&)>& write);
void save_result(const Result& result, const std::filesystem::path& path);

/// Where a run keeps its rows while an earlier file is still at `path`.
inline std::filesystem::path partial_path(std::filesystem::path path) { return path += ".partial"; }

}  // namespace headroom
