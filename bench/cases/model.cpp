#include "bench/cases/model.hpp"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include <fmt/core.h>

#include "analysis/json/document.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"
#include "analysis/text/quantity.hpp"
#include "bench/cases/model_config.hpp"
#include "profiles/embedded_file.hpp"

namespace headroom {

std::span<const EmbeddedFile> model_files();

namespace {

namespace fs = std::filesystem;

/// What a case's name calls the model of a config: its folder, its repository in the Hugging Face cache
/// (models--org--name/snapshots/hash/config.json), or the file's own name.
std::string short_name(const fs::path& config) {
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

Model load_config(fs::path path) {
  if (std::error_code absent; fs::is_directory(path, absent)) path /= "config.json";
  Model model = read_model_config(JsonDocument(path).root());
  model.name = short_name(path);
  model.config = path.string();
  return model;
}

}  // namespace

LayerKind LayerGroup::kind() const {
  if (is_cross()) return LayerKind::cross;
  if (call.top_k > 0) return LayerKind::sparse;
  if (call.window > 0) return LayerKind::window;
  return call.chunked > 0 ? LayerKind::chunked : LayerKind::full;
}

std::string name_part(std::string text) {
  const auto is_special = [](unsigned char c) { return std::isalnum(c) == 0 && c != '.' && c != '_'; };
  std::replace_if(text.begin(), text.end(), is_special, '-');
  return lower_case(text);
}

std::vector<std::string_view> built_in_model_names() { return stems_of(model_files()); }

Model load_model(std::string_view name_or_path) {
  const std::vector<std::string_view> names = built_in_model_names();
  std::error_code absent;
  const bool is_path = name_or_path.find('/') != std::string_view::npos || name_or_path.ends_with(".json");
  if (!find_name(name_or_path, names) && (is_path || fs::exists(name_or_path, absent))) {
    return load_config(name_or_path);
  }
  const EmbeddedFile& file = model_files()[require_name("model", name_or_path, names)];
  Model model = read_model_config(JsonDocument(file.text, std::string(file.stem)).root());
  model.name = file.stem;
  return model;
}

Model parse_geometry(std::string_view text) {
  const std::vector<std::string> parts =
      split(lower_case(text), text.find('/') == std::string_view::npos ? 'x' : '/');
  if (parts.size() != 3 && parts.size() != 4) {
    throw InputError(
        fmt::format("{} is not query heads, KV heads and head size, such as 32/8/128, or those and a value "
                    "size, such as 64/4/192/128",
                    in_quotes(text)));
  }
  Problem call{.heads = {parse_size(parts[0]), parse_size(parts[1]), parse_size(parts[2])}};
  if (const int64_t value_size = parse_size(parts.back()); value_size != call.key_size()) {
    if (value_size == 0) throw InputError("the value size is 0; it must be at least 1");
    call.value_channels = value_size;
  }
  return {.attention_layers = {{.call = call}}};
}

std::string geometry_text(const Problem& call, char separator) {
  std::string text = fmt::format("{1}{0}{2}{0}{3}", separator, call.heads.q, call.heads.kv, call.key_size());
  if (call.value_size() != call.key_size()) text += fmt::format("{}{}", separator, call.value_size());
  return text;
}

Heads heads_of_rank(const Heads& heads, int64_t ranks) {
  if (ranks < 1) throw InputError("tp is 0; it must be at least 1");
  if (heads.q % ranks != 0 || (heads.kv % ranks != 0 && ranks % heads.kv != 0)) {
    throw InputError(
        fmt::format("tp {} cannot share out {} query heads and {} KV heads; it must divide the first, and "
                    "divide or be a multiple of the second",
                    ranks, heads.q, heads.kv));
  }
  return {heads.q / ranks, ceil_div(heads.kv, ranks), heads.size};
}

}  // namespace headroom
