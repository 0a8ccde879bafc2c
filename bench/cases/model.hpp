#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/plan/indexer_plan.hpp"

namespace headroom {

/// Which keys a layer's queries see. All but the last are the values of the `layer` axis.
enum class LayerKind { full, window, chunked, sparse, cross };
inline constexpr std::array<std::string_view, 5> kLayerKindNames{"full", "window", "chunked", "sparse",
                                                                 "cross"};
inline const char* to_string(LayerKind kind) {
  return kLayerKindNames.at(static_cast<std::size_t>(kind)).data();
}

/// How a latent layer's entries and queries stand for heads of the usual kind.
struct Compression {
  int64_t query_rank = 0;      ///< Queries are projected through this many channels, or directly if it is 0.
  int64_t plain_channels = 0;  ///< Of a head's key, before the rotary ones.
  int64_t value_size = 0;

  bool operator==(const Compression&) const = default;
};

/// A model's attention layers that are alike.
struct LayerGroup {
  int64_t count = 1;
  /// What the model fixes about their calls: the heads, the scores and which keys are visible. For
  /// cross-attention its context is the encoder's length. A case supplies the requests and the storage.
  Problem call;
  /// Set where the layers make one kind of call in decode and another in prefill, whose group is the next.
  std::optional<Phase> phase;
  int64_t borrowers = 0;  ///< How many of them have no cache of their own, and read the last one's that has.
  std::optional<Compression> compression;
  Indexer indexer;
  int64_t indexers = 0;  ///< How many of them have one. The others reuse the last one's lists.

  [[nodiscard]] LayerKind kind() const;
  [[nodiscard]] bool is_cross() const { return call.attention == Attention::cross; }
  [[nodiscard]] bool runs_in(Phase asked) const { return phase.value_or(asked) == asked; }
  bool operator==(const LayerGroup&) const = default;
};

/// As much of a model as the fixtures need. A bare geometry is a nameless model of one layer.
struct Model {
  std::string name;
  int64_t layers = 1;                                      ///< All of them, with or without attention.
  std::vector<LayerGroup> attention_layers{LayerGroup{}};  ///< Those that see the most come first.
  int64_t hidden = 0;  ///< 0 for each of these that the config leaves out.
  int64_t mlp = 0;
  int64_t vocabulary = 0;
  int64_t experts = 0;
  std::string config;              ///< The file that it was read from. Empty for a built-in model.
  std::vector<std::string> notes;  ///< What its attention has that is knowingly left out.

  [[nodiscard]] int64_t self_attention_layers() const;
  /// Those of its first group of layers.
  [[nodiscard]] const Heads& heads() const { return attention_layers.front().call.heads; }
};

inline constexpr std::string_view kDefaultModel = "llama-3.1-8b";

/// For a hybrid model: the note that says how many of its layers are left out.
std::optional<std::string> other_layers_note(const Model& model);

/// A file's name, made fit to be part of a case's.
std::string name_part(std::string text);

std::vector<std::string_view> built_in_model_names();

/// A built-in model, a Hugging Face `config.json` or its folder, or "org/name" in the local cache. Throws
/// InputError.
Model load_model(std::string_view name_or_path);

/// A bare geometry: "32/8/128" or "32x8x128", and with values of their own size "64/4/192/128". Throws
/// InputError.
Model parse_geometry(std::string_view text);

/// What `parse_geometry` reads, with the value size only where it differs.
std::string geometry_text(const Problem& call, char separator);

/// One rank's heads among `ranks` of tensor parallelism. A KV head is repeated if there are too few to share
/// out. Throws InputError if they do not divide.
Heads heads_of_rank(const Heads& heads, int64_t ranks);

}  // namespace headroom
