#include "profiles/gpus.hpp"

#include <map>

#include <fmt/core.h>
#include <rapidjson/reader.h>

#include "kernels/plan/errors.hpp"
#include "profiles/embedded_file.hpp"

namespace headroom {

std::span<const EmbeddedFile> gpu_files();

/// Receives the parser's events for a built-in GPU's file, which is one flat object.
struct GpuFields : rapidjson::BaseReaderHandler<rapidjson::UTF8<>, GpuFields> {
  bool Key(const char* text, std::size_t /*size*/, bool /*copy*/) { return !(key = text).empty(); }
  bool String(const char* text, std::size_t size, bool /*copy*/) {
    return values.try_emplace(key, text, size).second;
  }

  std::string key;
  std::map<std::string, std::string> values;
};

std::vector<std::string_view> built_in_gpu_names() { return stems_of(gpu_files()); }

GpuLimits load_gpu(std::string_view name) {
  for (const EmbeddedFile& file : gpu_files()) {
    if (file.stem != name) continue;
    GpuFields fields;
    rapidjson::MemoryStream stream(file.text.data(), file.text.size());
    rapidjson::Reader().Parse<rapidjson::kParseNumbersAsStringsFlag>(stream, fields);
    return {.name = fields.values.at("name"),
            .sm = std::stoi(fields.values.at("sm")),
            .sm_count = std::stoi(fields.values.at("sm_count")),
            .shared_opt_in_bytes = std::stoll(fields.values.at("shared_opt_in_bytes")),
            .shared_per_sm_bytes = std::stoll(fields.values.at("shared_per_sm_bytes")),
            .memory_bytes = std::stoll(fields.values.at("memory_bytes"))};
  }
  throw InputError(fmt::format("there is no built-in GPU called {}", name));
}

}  // namespace headroom
