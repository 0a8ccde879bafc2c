#include "profiles/gpus.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "kernels/plan/errors.hpp"
#include "profiles/embedded_file.hpp"

namespace headroom {

std::span<const EmbeddedFile> gpu_files();

std::vector<std::string_view> built_in_gpu_names() { return stems_of(gpu_files()); }

GpuLimits load_gpu(std::string_view name) {
  for (const EmbeddedFile& file : gpu_files()) {
    if (file.stem != name) continue;
    const auto json = nlohmann::json::parse(file.text);
    return {.name = json.at("name"),
            .sm = json.at("sm"),
            .sm_count = json.at("sm_count"),
            .shared_opt_in_bytes = json.at("shared_opt_in_bytes"),
            .shared_per_sm_bytes = json.at("shared_per_sm_bytes"),
            .memory_bytes = json.at("memory_bytes")};
  }
  throw InputError(fmt::format("there is no built-in GPU called {}", name));
}

}  // namespace headroom
