#include "bench/cases/model.hpp"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include <fmt/core.h>

#include "analysis/json/document.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"
#include "analysis/text/quantity.hpp"
#include "bench/cases/config/config_path.hpp"
#include "bench/cases/config/model_config.hpp"
#include "profiles/embedded_file.hpp"

namespace headroom {

std::span<const EmbeddedFile> model_files();

namespace {

/// A quantised checkpoint's table may have a key for each of its matrices.
constexpr std::size_t kMaxConfigKeys = std::size_t{1} << 20U;

Model load_config(const std::filesystem::path& path) {
  Model model = read_model_config(JsonDocument(path, kMaxConfigKeys).root());
  model.name = model_name_of(path);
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

int64_t Model::self_attention_layers() const {
  int64_t count = 0;
  for (const LayerGroup& group : attention_layers)
    count += !group.is_cross() && group.runs_in(Phase::decode) ? group.count : 0;
  return count;
}

std::optional<std::string> other_layers_note(const Model& model) {
  const int64_t others = model.layers - model.self_attention_layers();
  if (others <= 0) return std::nullopt;
  return fmt::format(
      "{} of the {} layers have no softmax self-attention, and are left out with any state that they keep",
      others, model.layers);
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
  if (!find_name(name_or_path, names) && (is_path || std::filesystem::exists(name_or_path, absent))) {
    return load_config(find_model_config(name_or_path));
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
