#include "bench/cli/model_output.hpp"

#include <fmt/core.h>

#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"
#include "analysis/text/quantity.hpp"
#include "analysis/text/table.hpp"
#include "kernels/plan/tensor_sizes.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

/// Of all the group's layers, in 16 bits.
int64_t bytes_per_token(const LayerGroup& group) {
  return (group.count - group.borrowers) * group.call.heads.kv * stored_bytes(group.call, 1);
}

/// Windows, chunks and an encoder's tokens stop growing.
int64_t growth_per_token(const Model& model) {
  int64_t bytes = 0;
  for (const LayerGroup& group : model.attention_layers) {
    const bool grows = group.kind() == LayerKind::full || group.kind() == LayerKind::sparse;
    if (grows && group.runs_in(Phase::decode)) bytes += bytes_per_token(group);
  }
  return bytes;
}

int64_t indexer_bytes_per_token(const Model& model) {
  int64_t bytes = 0;
  for (const LayerGroup& group : model.attention_layers) bytes += group.indexers * Indexer::kKeyBytes;
  return bytes;
}

std::string visible_keys_text(const LayerGroup& group) {
  const Problem& call = group.call;
  switch (group.kind()) {
    case LayerKind::window: return fmt::format("with a window of {}", with_commas(call.window));
    case LayerKind::chunked: return fmt::format("in chunks of {}", with_commas(call.chunked));
    case LayerKind::cross: return fmt::format("cross over {} tokens", with_commas(call.context));
    case LayerKind::sparse:
      return fmt::format("over the best {} {}", with_commas(call.top_k),
                         call.top_block > 1 ? fmt::format("blocks of {}", call.top_block) : "tokens");
    case LayerKind::full: break;
  }
  return "full";
}

/// In the words of the axes that would give a bare geometry the same call.
std::string options_text(const LayerGroup& group) {
  const Problem& call = group.call;
  std::vector<std::string> options;
  if (call.values == Values::latent) options.emplace_back("values latent");
  if (call.window > 0) options.push_back(fmt::format("window {}", call.window));
  if (call.chunked > 0) options.push_back(fmt::format("chunked {}", call.chunked));
  if (call.top_k > 0) options.push_back(fmt::format("top_k {}", call.top_k));
  if (call.top_block > 1) options.push_back(fmt::format("top_block {}", call.top_block));
  if (call.scores.scale > 0) options.push_back(fmt::format("scale {:.4g}", call.scores.scale));
  if (call.scores.softcap > 0) options.push_back(fmt::format("softcap {}", call.scores.softcap));
  if (call.scores.sinks) options.emplace_back("sinks on");
  if (group.is_cross()) options.push_back(fmt::format("context {}", call.context));
  return joined(options);
}

std::string group_remark(const LayerGroup& group) {
  if (group.borrowers > 0) return fmt::format("{} of them read an earlier layer's cache", group.borrowers);
  if (group.indexers == 0) return "";
  return fmt::format("an indexer of {} runs in {} of them",
                     counted(group.indexer.heads * group.call.heads.kv, "head"), group.indexers);
}

Json::Members call_members(const Problem& call) {
  const auto shortest = [](double value) { return to_number(fmt::format("{}", static_cast<float>(value))); };
  return {{"q_heads", call.heads.q},
          {"kv_heads", call.heads.kv},
          {"key_size", call.key_size()},
          {"value_size", call.value_size()},
          {"values", std::string(call.values == Values::latent ? "latent" : "own")},
          {"window", call.window},
          {"chunked", call.chunked},
          {"top_k", call.top_k},
          {"top_block", call.top_block},
          {"scale", shortest(call.scale())},
          {"softcap", shortest(call.scores.softcap)},
          {"sinks", call.scores.sinks}};
}

/// `prefill` is the group's other form, if it has one.
Json group_json(const LayerGroup& group, const LayerGroup* prefill) {
  Json::Members members{{"count", group.count}, {"kind", group.kind()}};
  append(members, call_members(group.call));
  if (group.indexers > 0)
    members.push_back(
        {"indexer", Json{{"count", group.indexers}, {"heads", group.indexer.heads * group.call.heads.kv}}});
  if (const auto& compression = group.compression) {
    const int64_t rotary = group.call.key_size() - group.call.value_size();
    members.push_back({"decompressed", Json{{"kv_heads", group.call.heads.q},
                                            {"key_size", compression->plain_channels + rotary},
                                            {"value_size", compression->value_size}}});
  }
  if (group.is_cross()) members.push_back({"context", group.call.context});
  members.push_back({"caches", group.count - group.borrowers});
  members.push_back({"cache_bytes_per_token", bytes_per_token(group)});
  if (prefill != nullptr) members.push_back({"prefill", Json(call_members(prefill->call))});
  return members;
}

std::vector<std::string> all_notes(const Model& model) {
  std::vector<std::string> notes = model.notes;
  if (const auto note = other_layers_note(model)) notes.insert(notes.begin(), *note);
  return notes;
}

}  // namespace

void print_model(const Model& model, int64_t ranks, std::ostream& out) {
  out << fmt::format("{} has {}.{}\n\n", model.name, counted(model.layers, "layer"),
                     ranks > 1 ? fmt::format(" This is one of {} tensor-parallel ranks.", ranks) : "");
  constexpr auto kRight = Table::Align::right;
  Table table({{"Layers", kRight}, {"Kind"}, {"Phase"}, {"Heads"}, {"Cache per token", kRight}, {"Options"}});
  for (const LayerGroup& group : model.attention_layers) {
    const bool decodes = group.runs_in(Phase::decode);
    const char* phase = decodes ? "decode" : "prefill";
    table.add({std::to_string(group.count), to_string(group.kind()), group.phase ? phase : "",
               geometry_text(group.call, '/'), decodes ? with_commas(bytes_per_token(group)) + " B" : "",
               options_text(group)},
              decodes ? group_remark(group) : "");
  }
  table.print(out);
  const int64_t indexed = indexer_bytes_per_token(model);
  out << fmt::format(
      "\nAt long contexts, a 16-bit cache grows by {} B per token{}.\n", with_commas(growth_per_token(model)),
      indexed > 0 ? fmt::format(", and the indexer's by another {} B", with_commas(indexed)) : "");
  for (const std::string& note : all_notes(model)) out << "Note: " << printable(note) << ".\n";
}

Json model_json(const Model& model, int64_t ranks) {
  const std::vector<LayerGroup>& groups = model.attention_layers;
  std::vector<Json> layers;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    if (groups[i].runs_in(Phase::decode))
      layers.push_back(group_json(groups[i], groups[i].phase ? &groups.at(i + 1) : nullptr));
  }
  return {{"model", model.name},
          {"config", unless_empty(model.config)},
          {"tp", ranks},
          {"total_layers", model.layers},
          {"layers", layers},
          {"cache_bytes_per_token", growth_per_token(model)},
          {"indexer_bytes_per_token", indexer_bytes_per_token(model)},
          {"notes", all_notes(model)}};
}

std::string layers_in_brief(const Model& model) {
  std::vector<std::string> groups;
  for (const LayerGroup& group : model.attention_layers) {
    if (group.runs_in(Phase::decode))
      groups.push_back(fmt::format("{} {}", group.count, visible_keys_text(group)));
  }
  return joined(groups);
}

}  // namespace headroom
