#include "profiles/gpus.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <filesystem>
#include <fstream>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "kernels/plan/errors.hpp"
#include "kernels/plan/text.hpp"
#include "profiles/embedded_file.hpp"

namespace headroom {

std::span<const EmbeddedFile> gpu_files();

namespace {

constexpr int64_t kMaxFileBytes = 64 * kKiB;

std::string as_built_in_name(std::string name) {
  for (char& c : name) {
    c = c == '_' || c == ' ' ? '-' : static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  }
  return name;
}

GpuLimits parse_gpu(std::string_view text, const std::string& source) {
  const auto error = [&](const std::string& cause) { return InputError(source + ": " + cause); };
  if (text.find('\0') != std::string_view::npos) throw error("this is UTF-16 or binary; save it as UTF-8");
  nlohmann::json file;
  try {
    file = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const nlohmann::json::exception& cause) {
    const std::string message = cause.what();
    throw error(message.substr(message.find("] ") + 2));
  }
  if (!file.contains("name") || !file["name"].is_string()) throw error("a GPU file needs a \"name\"");

  // Each key is removed as it is read, so that whatever is left over is unknown.
  const auto take = [&](const char* key, int64_t low, int64_t high) {
    const nlohmann::json& given = file[key];
    const auto value =
        given.is_string() ? nlohmann::json::parse(given.get<std::string>(), nullptr, false) : given;
    const double number = value.is_number() ? value.get<double>() : -1;
    if (number != std::floor(number) || number < static_cast<double>(low) ||
        number > static_cast<double>(high)) {
      throw error(fmt::format("\"{}\" must be a whole number from {} to {}", key, with_commas(low),
                              with_commas(high)));
    }
    file.erase(key);
    return static_cast<int64_t>(number);
  };
  GpuLimits gpu{.name = file["name"].get<std::string>()};
  file.erase("name");
  gpu.sm = static_cast<int>(take("sm", 30, 999));
  gpu.sm_count = static_cast<int>(take("sm_count", 1, 4096));
  gpu.shared_opt_in_bytes = take("shared_opt_in_bytes", kDefaultSharedBytes, kGiB);
  gpu.shared_per_sm_bytes = take("shared_per_sm_bytes", gpu.shared_opt_in_bytes, kGiB);
  gpu.memory_bytes = take("memory_bytes", kMiB, kMiB * kGiB);
  if (!file.empty()) throw error(fmt::format("unknown key {}", nlohmann::json(file.begin().key()).dump()));
  return gpu;
}

}  // namespace

std::vector<std::string_view> built_in_gpu_names() {
  std::vector<std::string_view> names;
  for (const EmbeddedFile& file : gpu_files()) names.push_back(file.stem);
  return names;
}

GpuLimits load_gpu(const std::string& name_or_file) {
  for (const EmbeddedFile& file : gpu_files()) {
    GpuLimits gpu = parse_gpu(file.text, std::string(file.stem));
    if (file.stem == as_built_in_name(name_or_file) || gpu.name == name_or_file) return gpu;
  }
  std::ifstream file(name_or_file, std::ios::binary);
  if (!file || std::filesystem::is_directory(name_or_file)) {
    throw InputError(fmt::format("unknown GPU '{}'; give a readable JSON file or one of {}", name_or_file,
                                 fmt::join(built_in_gpu_names(), ", ")));
  }
  std::string text(kMaxFileBytes + 1, '\0');
  text.resize(file.read(text.data(), kMaxFileBytes + 1).gcount());
  if (std::ssize(text) > kMaxFileBytes) throw InputError(name_or_file + ": a GPU file is at most 64 KiB");
  return parse_gpu(text, name_or_file);
}

}  // namespace headroom
