#include "bench/cases/config/config_path.hpp"

#include <fmt/core.h>

#include "analysis/text/environment.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"
#include "analysis/text/text_file.hpp"
#include "bench/cases/model.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {
namespace {

namespace fs = std::filesystem;

/// Hugging Face's own libraries look in this order.
fs::path hub_cache() {
  for (const auto& [variable, below] : {std::pair{"HF_HUB_CACHE", ""},
                                        {"HUGGINGFACE_HUB_CACHE", ""},
                                        {"HF_HOME", "hub"},
                                        {"XDG_CACHE_HOME", "huggingface/hub"},
                                        {"HOME", ".cache/huggingface/hub"}}) {
    if (const fs::path folder = environment_or(variable); !folder.empty()) return folder / below;
  }
  return {};
}

/// The cache is laid out as models--org--name/snapshots/REVISION/config.json, and refs/main names a revision.
fs::path cached_config(const std::string& organisation, const std::string& name) {
  const fs::path repository = hub_cache() / fmt::format("models--{}--{}", organisation, name);
  std::error_code absent;
  std::vector<fs::path> configs;
  for (const fs::directory_entry& snapshot : fs::directory_iterator(repository / "snapshots", absent)) {
    if (fs::exists(snapshot.path() / "config.json", absent))
      configs.push_back(snapshot.path() / "config.json");
  }
  if (const fs::path main = repository / "refs/main"; fs::exists(main, absent)) {
    const std::string revision(trimmed(read_text_file(main, kKiB).text));
    std::erase_if(configs,
                  [&](const fs::path& config) { return config.parent_path().filename() != revision; });
  }
  if (configs.size() == 1) return configs.front();
  if (configs.empty()) {
    throw InputError(
        fmt::format("{0} is no file or folder, and the Hugging Face cache at {1} has no config for its main "
                    "revision; `hf "
                    "download {0} config.json` fetches one",
                    printable(organisation + "/" + name), printable(hub_cache().string())));
  }
  throw InputError(fmt::format("{} holds {} revisions, and none is main; give the folder of one",
                               printable((repository / "snapshots").string()), configs.size()));
}

}  // namespace

fs::path find_model_config(std::string_view path_or_repository) {
  fs::path path = path_or_repository;
  std::error_code absent;
  if (fs::is_directory(path, absent)) return path / "config.json";
  const std::vector<std::string> parts = split(path_or_repository, '/');
  const bool is_repository = parts.size() == 2 && !parts[0].empty() && !parts[0].starts_with('.') &&
                             !parts[1].empty() && path.extension() != ".json" && !fs::exists(path, absent);
  return is_repository ? cached_config(parts[0], parts[1]) : path;
}

std::string model_name_of(const fs::path& config) {
  const fs::path folder = fs::absolute(config).lexically_normal().parent_path();
  std::string name = config.stem().string();
  if (name == "config") {
    const bool cached = folder.parent_path().filename() == "snapshots";
    name = (cached ? folder.parent_path().parent_path() : folder).filename().string();
  } else if (name.ends_with("_config") || name.ends_with("-config") || name.ends_with(".config")) {
    name.resize(name.size() - std::string_view("_config").size());
  }
  if (const std::size_t dashes = name.rfind("--"); dashes != std::string::npos) name.erase(0, dashes + 2);
  return name.empty() ? "config" : name_part(name);
}

}  // namespace headroom
