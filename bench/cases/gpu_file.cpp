#include "bench/cases/gpu_file.hpp"

#include <algorithm>
#include <array>
#include <map>

#include <fmt/core.h>

#include "analysis/json/document.hpp"
#include "analysis/result/write.hpp"
#include "analysis/text/names.hpp"
#include "analysis/text/quantity.hpp"
#include "analysis/text/text_file.hpp"
#include "profiles/gpus.hpp"

namespace headroom {
namespace {

constexpr std::array<std::string_view, 6> kGpuKeys{
    "name", "sm", "sm_count", "shared_opt_in_bytes", "shared_per_sm_bytes", "memory_bytes"};

int64_t read_number(const JsonValue& value, int64_t (*parse)(std::string_view), int64_t low, int64_t high) {
  const std::string text = value.spelling();
  return value.blaming([&] { return require_within(parse(text), low, high); });
}

/// 90, "sm_90" or the compute capability, 9.0.
int64_t parse_sm(std::string_view text) {
  std::string digits = lower_case(trimmed(text));
  if (digits.starts_with("sm_")) digits.erase(0, 3);
  if (matches("?.?", digits) || matches("1?.?", digits)) std::erase(digits, '.');
  return parse_size(digits);
}

GpuLimits read_gpu(const JsonValue& file) {
  std::map<std::string_view, JsonValue> given;
  for (const auto& [index, member] : file.members_among("key", kGpuKeys))
    given.emplace(kGpuKeys.at(index), member);
  for (const std::string_view key : kGpuKeys) {
    if (!given.contains(key))
      file.fail(fmt::format("\"{}\" is missing; `headroom list gpus --probe` writes a whole file", key));
  }
  const std::string name(trimmed(given.at("name").as<std::string>()));
  if (name.empty()) given.at("name").fail("it is empty");
  const int64_t opt_in = read_number(given.at("shared_opt_in_bytes"), parse_bytes, kDefaultSharedBytes, kGiB);
  return {.name = name,
          .sm = static_cast<int>(read_number(given.at("sm"), parse_sm, 30, 999)),
          .sm_count = static_cast<int>(read_number(given.at("sm_count"), parse_size, 1, 4096)),
          .shared_opt_in_bytes = opt_in,
          .shared_per_sm_bytes = read_number(given.at("shared_per_sm_bytes"), parse_bytes, opt_in, kGiB),
          .memory_bytes = read_number(given.at("memory_bytes"), parse_bytes, kMiB, kMiB * kGiB)};
}

}  // namespace

GpuLimits choose_gpu(const std::string& name_or_file) {
  if (name_or_file.starts_with("{\"")) return read_gpu(JsonDocument(name_or_file, "").root());
  const std::vector<std::string_view> names = built_in_gpu_names();
  for (const std::string_view name : names) {
    if (GpuLimits gpu = load_gpu(name); lower_case(gpu.name) == lower_case(name_or_file)) return gpu;
  }
  std::string name = name_or_file;
  std::replace(name.begin(), name.end(), ' ', '-');
  if (!find_name(name, names) && names_a_file(name_or_file))
    return read_gpu(JsonDocument(name_or_file).root());
  return load_gpu(names[require_name("GPU", name, names)]);
}

std::string gpu_file_text(const GpuLimits& gpu) {
  std::string text = to_json(gpu).text();
  for (const std::string_view key : kGpuKeys) {  // One key a line, since people edit this file.
    const std::string start = fmt::format("\"{}\":", key);
    text.replace(text.rfind(start), start.size(), "\n  " + start + " ");
  }
  return text.replace(text.size() - 1, 1, "\n}\n");
}

}  // namespace headroom
