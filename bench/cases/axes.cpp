#include "bench/cases/axes.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include <fmt/format.h>

#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"
#include "analysis/text/quantity.hpp"
#include "bench/cases/backends.hpp"
#include "bench/cases/request_notation.hpp"
#include "bench/cases/size_range.hpp"
#include "kernels/kv/kvarn_layout.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {
namespace {

bool is_cross(const Case& c) { return c.op != Op::tpot && c.problem.attention == Attention::cross; }
bool is_self_call(const Case& c) { return c.op != Op::tpot && c.problem.attention == Attention::self; }

Problem with_overrides(const LayerGroup& group, const Case& c) {
  Problem call = group.call;
  for (const auto& change : c.overrides) change(call);
  return call;
}

bool has_key_lists(const Case& c) {
  return c.problem.causal() && std::ranges::any_of(c.model.attention_layers, [&](const LayerGroup& group) {
           return runs_layers(c, group) && with_overrides(group, c).top_k > 0;
         });
}

constexpr Reach kDecodeAndFmha{"decode and fmha",
                               [](const Case& c) { return c.op == Op::decode || c.op == Op::fmha; }};
constexpr Reach kTpot{"tpot", [](const Case& c) { return c.op == Op::tpot; }};
constexpr Reach kMixed{"mixed", [](const Case& c) { return c.op == Op::mixed; }};
constexpr Reach kReplays{"mixed with a workload", [](const Case& c) { return c.op == Op::mixed && c.trace; }};
constexpr Reach kNotMixed{"all but mixed, whose requests set it",
                          [](const Case& c) { return c.op != Op::mixed; }};
constexpr Reach kDecodes{"decode, combine and tpot",
                         [](const Case& c) { return c.phase() == Phase::decode; }};
constexpr Reach kWholeCall{"decode, fmha and mixed",
                           [](const Case& c) { return kDecodeAndFmha.includes(c) || c.op == Op::mixed; }};
constexpr Reach kUniformCall{"decode, combine and fmha",
                             [](const Case& c) { return c.op != Op::tpot && c.op != Op::mixed; }};
constexpr Reach kNotFmha{"decode, combine, tpot and mixed", [](const Case& c) { return c.op != Op::fmha; }};
constexpr Reach kNotCombine{"decode, fmha, tpot and mixed",
                            [](const Case& c) { return c.op != Op::combine; }};
constexpr Reach kNotTpot{"decode, combine, fmha and mixed", [](const Case& c) { return c.op != Op::tpot; }};
constexpr Reach kSelfCall{"self-attention in decode, combine and fmha",
                          [](const Case& c) { return kUniformCall.includes(c) && is_self_call(c); }};
constexpr Reach kCausalCall{"causal self-attention in decode, combine, fmha and mixed",
                            [](const Case& c) { return is_self_call(c) && c.problem.mask == Mask::causal; }};
constexpr Reach kCausal{"causal self-attention",
                        [](const Case& c) { return c.op == Op::tpot || c.problem.causal(); }};
constexpr Reach kDenseDecode{"decode without a top_k",
                             [](const Case& c) { return c.op == Op::decode && !has_key_lists(c); }};
constexpr Reach kKeyLists{"sparse attention, which has a top_k", has_key_lists};
constexpr Reach kHasLayer{
    "all but tpot, with a model that has that kind of layer (see `headroom describe`)", [](const Case& c) {
      return kCausalCall.includes(c) && (!c.layer || chosen_layers(c).kind() == c.layer);
    }};
constexpr Reach kGenerates{
    "self-attention with 2 or more beams, and scopes block and model", [](const Case& c) {
      return c.serves() || (kDecodes.includes(c) && c.problem.beams > 1 && !is_cross(c));
    }};
constexpr Reach kDecodeAndTpot{"decode and tpot",
                               [](const Case& c) { return c.op == Op::decode || c.op == Op::tpot; }};
constexpr Reach kNotScopeKernels{"decode, combine, fmha, and scopes block and model",
                                 [](const Case& c) { return kUniformCall.includes(c) || c.serves(); }};
constexpr Reach kServes{"tpot at scope block or model", [](const Case& c) { return c.serves(); }};
constexpr Reach kPrefills{"a prefilled prompt at scope block or model",
                          [](const Case& c) { return c.serves() && c.prompt == Prompt::prefilled; }};
constexpr Reach kPaged{"the paged layout in decode, fmha, tpot and mixed", [](const Case& c) {
                         return c.op != Op::combine && c.layout.value_or(default_layout(c)) == Layout::paged;
                       }};
constexpr Reach kSharesPrefix{
    "causal self-attention in decode and mixed, with the paged layout, random inputs and no needle",
    [](const Case& c) {
      return (c.op == Op::decode || c.op == Op::mixed) && kPaged.includes(c) && c.problem.causal() &&
             c.inputs == Inputs::random && c.needle == 0;
    }};

/// How an axis's values of type T are typed and shown.
template <typename T>
struct Notation {
  std::string placeholder;
  std::function<T(std::string_view)> parse;
  std::function<ParamValue(const T&)> show;
  bool is_size = false;

  /// An axis of such values, which is yet to be told where a case keeps them.
  [[nodiscard]] Axis describe(std::string_view key, std::string_view help, Reach reach) const {
    return {.key = key, .placeholder = placeholder, .help = help, .reach = reach, .is_size = is_size};
  }
};

Notation<int64_t> size() {
  return {
      .placeholder = "N", .parse = parse_size, .show = [](int64_t value) { return value; }, .is_size = true};
}

/// Not a size to search along, since each rank needs less as there are more.
Notation<int64_t> ranks() { return {"RANKS", parse_size, size().show}; }

/// A number from 0 up, shown without a fraction where it has none.
Notation<float> amount() {
  const auto parse = [](std::string_view text) {
    const std::optional<double> value = to_number(text);
    if (!value || !(*value == 0 || (*value >= 1e-3 && *value <= 1e4)))
      throw InputError(fmt::format("{} is not 0 or a number from 0.001 to 10000", in_quotes(text)));
    return static_cast<float>(*value);
  };
  const auto show = [](float value) {
    return value == std::floor(value) ? ParamValue(static_cast<int64_t>(value))
                                      : *to_number(fmt::format("{}", value));
  };
  return {"X", parse, show};
}

/// `names` are in the order of the enumerators.
template <typename Enum>
Notation<Enum> one_of(const std::vector<std::string_view>& names) {
  return {fmt::format("{}", fmt::join(names, "|")),
          [=](std::string_view text) { return static_cast<Enum>(require_name("value", text, names)); },
          [=](Enum value) { return std::string(names.at(static_cast<std::size_t>(value))); }};
}

/// Also takes JSON's and Python's words for the two.
Notation<bool> off_or_on() {
  Notation<bool> notation = one_of<bool>({"off", "on"});
  notation.parse = [ours = notation.parse](std::string_view text) {
    const std::string word = lower_case(text);
    return word == "true" || (word != "false" && ours(text));
  };
  return notation;
}

/// A data type under PyTorch's name for it, or under ours.
std::optional<DType> find_dtype(std::string_view text) {
  const std::string name = lower_case(trimmed(text));
  if (name == "bf16" || name == "bfloat16") return DType::bf16;
  if (name == "fp16" || name == "float16") return DType::fp16;
  return std::nullopt;
}

Notation<std::string> backend_name() {
  return {"NAME|FILE",
          [](std::string_view text) { return std::string(require_entry("value", text, kBackends).name); },
          [](const std::string& name) { return name; }};
}

/// "dtype", "fp8", "kvarn4", or with V's bits apart "kvarn4v2".
Notation<KvFormat> kv_format() {
  const auto show = [](const KvFormat& kv) -> std::string {
    if (kv.kind != KvFormat::Kind::kvarn) return kv.quantised() ? "fp8" : "dtype";
    return kv.k_bits == kv.v_bits ? fmt::format("kvarn{}", kv.k_bits)
                                  : fmt::format("kvarn{}v{}", kv.k_bits, kv.v_bits);
  };
  const auto parse = [=](std::string_view text) {
    const std::string name = lower_case(text);
    if (name == "dtype" || name == "fp8")
      return KvFormat{name == "fp8" ? KvFormat::Kind::fp8 : KvFormat::Kind::plain};
    for (const int k_bits : kvarn::kBitWidths) {
      for (const int v_bits : kvarn::kBitWidths) {
        const KvFormat kv{KvFormat::Kind::kvarn, k_bits, v_bits};
        if (name == show(kv) || name == fmt::format("kvarn{}v{}", k_bits, v_bits)) return kv;
      }
    }
    throw InputError(
        fmt::format("unknown cache format '{}'; use dtype, fp8, or kvarnK or kvarnKvV with {} bits", text,
                    fmt::join(kvarn::kBitWidths, ", ")));
  };
  return {"dtype|fp8|kvarn4|kvarn4v2|...", parse, show};
}

Notation<std::vector<RequestRun>> request_groups() {
  return {"[N]qNEW[sTOTAL]_...", parse_requests, requests_text};
}

Notation<Model> model_name() {
  return {"NAME|CONFIG", load_model, [](const Model& model) { return model.name; }};
}

auto& member_of(auto& c, auto Case::*member) { return c.*member; }
auto& member_of(auto& c, auto Problem::*member) { return c.problem.*member; }

/// An axis over a member of Case or of its Problem. Its default is `fallback`'s answer if there is one, or
/// else the member's.
template <typename T>
Axis axis(std::string_view key, auto member, const Notation<T>& notation, std::string_view help,
          Reach reach = {}, T (*fallback)(const Case&) = nullptr) {
  Axis result = notation.describe(key, help, reach);
  result.parse = [=](std::string_view text) {
    const T value = notation.parse(text);
    return Setting{notation.show(value), [=](Case& c) { member_of(c, member) = value; }};
  };
  const Case blank;
  const std::optional<T> unset = member_of(blank, member);
  result.default_value = [=](const Case& c) {
    return notation.show(fallback != nullptr ? fallback(c) : *unset);
  };
  result.value = [=, otherwise = result.default_value](const Case& c) {
    const std::optional<T> given = member_of(c, member);
    return given && reach.includes(c) ? notation.show(*given) : otherwise(c);
  };
  return result;
}

/// An axis over an option that a model sets for its layers, and that a flag overrides in all of them.
/// `option` gives it in a Problem. Where the layers that a case runs differ, its default is shown as "model".
template <typename T>
Axis layer_axis(std::string_view key, auto option, const Notation<T>& notation, std::string_view help,
                Reach reach = {}) {
  const auto shown = [=](const Case& c, bool overridden) {
    std::optional<ParamValue> common;
    for (const LayerGroup& group : c.model.attention_layers) {
      if (!runs_layers(c, group)) continue;
      Problem call = !reach.includes(c) ? Problem{} : overridden ? with_overrides(group, c) : group.call;
      const ParamValue value = notation.show(std::invoke(option, call));
      common = common.value_or(value) == value ? value : "model";
    }
    return *common;
  };
  Axis result = notation.describe(key, help, reach);
  result.parse = [=](std::string_view text) {
    const T value = notation.parse(text);
    const auto change = [=](Problem& call) { std::invoke(option, call) = value; };
    return Setting{notation.show(value), [=](Case& c) { c.overrides.emplace_back(change); }};
  };
  result.value = [=](const Case& c) { return shown(c, true); };
  result.default_value = [=](const Case& c) { return shown(c, false); };
  return result;
}

Axis always_named(Axis axis) {
  axis.always_named = true;
  return axis;
}

Axis with_configs(Axis axis) {
  axis.files = {kModelConfig,
                [](std::string_view model) { return !find_name(model, built_in_model_names()); },
                [](const Case& c) { return c.model.config; }};
  return axis;
}

/// The inputs' type, which is also the output's, except that FP8 inputs have a bf16 output.
Axis dtype_axis() {
  const auto shown = [](const Case& c) -> ParamValue {
    return c.problem.fp8_inputs ? "fp8" : to_string(c.problem.dtype);
  };
  return {.key = "dtype",
          .placeholder = "bf16|fp16|fp8",
          .help = "the type of the inputs and the output; fp8 is for fmha, and has a bf16 output",
          .parse =
              [](std::string_view text) {
                const std::optional<DType> dtype = find_dtype(text);
                if (!dtype && lower_case(trimmed(text)) != "float8_e4m3fn")
                  require_name("value", text, std::vector<std::string_view>{"bf16", "fp16", "fp8"});
                const auto apply = [dtype](Case& c) {
                  c.problem.dtype = dtype.value_or(DType::bf16);
                  c.problem.fp8_inputs = !dtype;
                };
                return Setting{dtype ? to_string(*dtype) : "fp8", apply};
              },
          .value = shown,
          .default_value = [=](const Case&) { return shown({}); }};
}

/// Lets the kv axis take a data type's name for the plain cache, which must then be the case's own type.
Axis with_data_types(Axis axis) {
  axis.parse = [formats = axis.parse](std::string_view text) {
    const std::optional<DType> dtype = find_dtype(text);
    if (!dtype) return formats(text);
    Setting plain = formats("dtype");
    plain.apply = [store = plain.apply, named = *dtype](Case& c) {
      if (c.problem.dtype != named || c.problem.fp8_inputs) {
        throw InputError(fmt::format(
            "kv {0} needs dtype {0}: a cache that is not quantised has the inputs' type", to_string(named)));
      }
      store(c);
    };
    return plain;
  };
  return axis;
}

/// A bare geometry, in place of a model. A name shows the heads only where it has no model to show.
Axis heads_axis() {
  const auto shown = [](const Case& c) -> ParamValue { return geometry_text(chosen_layers(c).call, 'x'); };
  return {.key = "heads",
          .placeholder = "Q/KV/SIZE[/V]",
          .help = "instead of a model: query heads, KV heads, head size and any other size of the values",
          .parse =
              [=](std::string_view text) {
                const Case bare{.model = parse_geometry(text)};
                return Setting{shown(bare), [model = bare.model](Case& c) { c.model = model; }};
              },
          .value = shown,
          .default_value = [=](const Case& c) { return shown(c.model.name.empty() ? Case{} : c); }};
}

/// The trace is read once, when its flag is parsed.
Axis workload_axis() {
  return {.key = "workload",
          .placeholder = "FILE",
          .help = "instead of requests: a trace to replay, as JSON lines, CSV or two columns of lengths",
          .reach = kMixed,
          .files = AxisFiles{kWorkloadFile, [](std::string_view) { return true; },
                             [](const Case& c) { return c.trace ? c.trace->path : ""; }},
          .parse =
              [](std::string_view path) {
                const auto trace =
                    std::make_shared<const RequestTrace>(read_request_trace(std::string(path)));
                return Setting{trace->name, [trace](Case& c) { c.trace = trace; }};
              },
          .value = [](const Case& c) -> ParamValue { return c.trace ? c.trace->name : ""; },
          .default_value = [](const Case&) -> ParamValue { return ""; }};
}

LayerKind default_layer(const Case& c) { return c.model.attention_layers.front().kind(); }

Mask default_mask(const Case& c) { return is_cross(c) ? Mask::full : Mask::causal; }

std::vector<Axis> make_axes() {
  return {
      always_named(axis("op", &Case::op, one_of<Op>({kOpNames.begin(), kOpNames.end()}), "the operation")),
      with_configs(
          axis("model", &Case::model, model_name(),
               "a built-in model (llama-3.1-8b), a config.json or its folder, or a cached org/name")),
      heads_axis(),
      axis("layer", &Case::layer, one_of<LayerKind>({kLayerKindNames.begin(), kLayerKindNames.end() - 1}),
           "which of the model's layers (the kind that sees the most)", kHasLayer, default_layer),
      axis("tp", &Case::tp, ranks(), "measure one of this many tensor-parallel ranks (1)"),
      layer_axis("values", &Problem::values, one_of<Values>({"own", "latent"}),
                 "latent values are the first channels of the keys (the model's)"),
      always_named(axis("context", &Problem::context, size(), "tokens per sequence (4096)", kNotMixed,
                        default_context)),
      always_named(axis("batch", &Problem::batch, size(), "requests (1)", kNotMixed, default_batch)),
      always_named(axis("beams", &Problem::beams, size(), "beams per request (1)", kDecodes)),
      axis("requests", &Problem::requests, request_groups(),
           "each request's new and total tokens, as in 2q1k_32q1s8k", kMixed),
      workload_axis(),
      axis("token_budget", &Case::token_budget, size(), "the most new tokens in a step of a trace (8192)",
           kReplays),
      axis("max_requests", &Case::max_requests, size(), "the most requests in a step of a trace (256)",
           kReplays),
      axis("prefix", &Problem::prefix, size(),
           "the first tokens of the context, which all requests share (0)", kSharesPrefix),
      axis("generated", &Case::generated, size(), "tokens to generate, or a beam's own (64, at most half)",
           kGenerates, default_generated),
      axis("q_len", &Case::q_len, size(), "new tokens per sequence (1; all for fmha)", kNotScopeKernels,
           default_q_len),
      axis("lengths", &Case::lengths, one_of<Lengths>({"equal", "ragged", "gaps"}),
           "ragged lengths are seeded, from an eighth of the context to all of it; gaps also empties every "
           "third",
           kNotMixed),
      axis("attention", &Problem::attention, one_of<Attention>({"self", "cross"}),
           "in cross-attention a request's beams share one cache", kUniformCall),
      axis("mask", &Problem::mask, one_of<Mask>({"causal", "full"}), "which keys a query sees", kSelfCall,
           default_mask),
      layer_axis("window", &Problem::window, size(), "a sliding window in tokens (the layer's; 0 is none)",
                 kCausalCall),
      layer_axis("chunked", &Problem::chunked, size(),
                 "attend only within chunks of this many tokens (the layer's; 0 is none)", kCausal),
      layer_axis("top_k", &Problem::top_k, size(),
                 "attend to a list of this many entries (the layer's; 0 is every key)", kCausal),
      layer_axis("top_block", &Problem::top_block, size(),
                 "the tokens in one entry of that list (the layer's, or 1)", kKeyLists),
      layer_axis(
          "scale", [](Problem& p) -> float& { return p.scores.scale; }, amount(),
          "what multiplies the scores (the model's; 0 is 1 / sqrt(key size))", kNotCombine),
      layer_axis(
          "softcap", [](Problem& p) -> float& { return p.scores.softcap; }, amount(),
          "limit each score s to X * tanh(s / X) (the model's; 0 is none)", kNotCombine),
      layer_axis(
          "sinks", [](Problem& p) -> bool& { return p.scores.sinks; }, off_or_on(),
          "a learned logit for each head joins the softmax (the model's)"),
      axis("lse", &Problem::lse, off_or_on(), "also write and check the log-sum-exp of each row", kWholeCall),
      dtype_axis(),
      with_data_types(axis("kv", &Problem::kv, kv_format(), "how the cache stores a value", kDecodeAndTpot)),
      axis("layout", &Case::layout, one_of<Layout>({"paged", "packed", "contiguous"}),
           "how K and V are stored (paged; packed for fmha)", kNotCombine, default_layout),
      axis("page", &Problem::page_tokens, size(), "tokens per page (64)", kPaged),
      axis("reduce", &Problem::reduce, one_of<Reduce>({"auto", "streaming", "shared", "counter"}),
           "how the splits of the cache are merged", kNotFmha),
      axis("skip", &Problem::skip, size(), "skip-softmax's scale factor (0, off)", kDecodeAndFmha),
      axis("inputs", &Case::inputs, one_of<Inputs>({"random", "sparse"}),
           "sparse is synthetic: a sink, a local band and a few heavy keys", kDecodeAndFmha),
      axis("path", &Problem::path, one_of<Path>({"auto", "hopper", "portable", "unfused"}),
           "which kernels to use", kNotCombine),
      axis("scope", &Case::scope, one_of<Scope>({"kernels", "block", "model"}), "what a token's time covers",
           kTpot),
      axis("prompt", &Case::prompt, one_of<Prompt>({"prefilled", "filled"}),
           "filled seeds the caches directly, for long contexts", kServes),
      axis("chunk", &Case::chunk, size(), "the most prompt tokens in one pass (8192)", kPrefills),
      axis("launch", &Case::launch, one_of<Launch>({"graph", "eager"}),
           "eager launches each token kernel by kernel", kTpot),
      axis("needle", &Case::needle, size(), "plant a key at this token and retrieve it (0, none)",
           kDenseDecode),
      with_backend_files(axis(
          "backend", &Case::backend, backend_name(),
          "whose kernels to run: headroom, a peer from `list backends`, all, a plug-in's .so or a .py file")),
      axis("cache", &Case::cache, one_of<Cache>({"cold", "warm"}), "whether the inputs may stay in L2",
           kNotTpot),
      axis("timing", &Case::timing, one_of<Pacing>({"chained", "lone", "sustained"}),
           "calls back to back, one call on an idle card, or no rests at the power limit", kNotTpot),
  };
}

}  // namespace

std::vector<Setting> Axis::parse_all(std::string_view text) const {
  std::vector<Setting> several = parse_several ? parse_several(text) : std::vector<Setting>();
  if (is_size) {
    for (const int64_t each : parse_size_range(text)) several.push_back(parse(std::to_string(each)));
  }
  return several.empty() ? std::vector{parse(text)} : several;
}

std::string Axis::flag() const {
  std::string spelled = fmt::format("--{}", key);
  std::replace(spelled.begin(), spelled.end(), '_', '-');
  return spelled;
}

std::span<const Axis> axes() {
  static const std::vector<Axis> table = make_axes();
  return table;
}

Names axis_keys() {
  static const std::vector<std::string_view> keys = collect(axes(), &Axis::key);
  return keys;
}

std::size_t axis_index(std::string_view key) { return require_name("axis", key, axis_keys()); }

}  // namespace headroom
