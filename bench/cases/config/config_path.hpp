#pragma once

// Where a model's config is on this machine, and what a case's name calls it.

#include <filesystem>
#include <string>
#include <string_view>

namespace headroom {

/// The `config.json` that a file, a folder or a repository's "org/name" stands for. A repository is looked up
/// in the local Hugging Face cache, and never downloaded. Throws InputError if it is not there.
std::filesystem::path find_model_config(std::string_view path_or_repository);

/// The config's folder, its repository in the Hugging Face cache, or the file's own name.
std::string model_name_of(const std::filesystem::path& config);

}  // namespace headroom
