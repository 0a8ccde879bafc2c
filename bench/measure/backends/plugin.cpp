#include "bench/measure/backends/plugin.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include "analysis/text/escape.hpp"
#include "bench/plugin/headroom_plugin.h"
#include "kernels/plan/errors.hpp"

namespace headroom {
namespace {

constexpr const char* kPluginRegion = "plugin";

/// All that version 1 of the interface can describe. Its plug-ins decline, in `plan`, what they do not
/// handle.
constexpr Features kVersion1Features{Feature::window,        Feature::ragged, Feature::growing,
                                     Feature::cached_tokens, Feature::beams,  Feature::cross_beams};
constexpr Features kVersion2Features =
    kVersion1Features | Features{Feature::scale, Feature::value_size, Feature::latent, Feature::softcap,
                                 Feature::sinks, Feature::chunked,    Feature::lse,    Feature::empty};

static_assert(kVersion2Features.bits ==
              (HEADROOM_WINDOW | HEADROOM_RAGGED | HEADROOM_GROWING | HEADROOM_CACHED_TOKENS |
               HEADROOM_BEAMS | HEADROOM_CROSS_BEAMS | HEADROOM_SCALE | HEADROOM_VALUE_SIZE |
               HEADROOM_LATENT | HEADROOM_SOFTCAP | HEADROOM_SINKS | HEADROOM_CHUNKED | HEADROOM_LSE |
               HEADROOM_EMPTY));
static_assert(static_cast<int>(DType::fp16) == HEADROOM_FP16 &&
              static_cast<int>(Layout::packed) == HEADROOM_PACKED &&
              static_cast<int>(Layout::contiguous) == HEADROOM_CONTIGUOUS);

class PluginCall final : public Call {
 public:
  PluginCall(const headroom_plugin& plugin, Op op, const Problem& p) : plugin_(&plugin) {
    const auto narrow = [](int64_t value) { return static_cast<int32_t>(value); };
    for (int64_t request = 0; request < p.batch; ++request) lengths_.push_back(narrow(p.length(request)));
    problem_ = {.op = op == Op::fmha ? HEADROOM_FMHA : HEADROOM_DECODE,
                .dtype = static_cast<int32_t>(p.dtype),
                .layout = static_cast<int32_t>(p.layout),
                .causal = p.causal() ? 1 : 0,
                .cross = p.attention == Attention::cross ? 1 : 0,
                .q_heads = narrow(p.heads.q),
                .kv_heads = narrow(p.heads.kv),
                .head_size = narrow(p.heads.size),
                .batch = narrow(p.batch),
                .beams = narrow(p.beams),
                .q_len = narrow(p.q_len),
                .window = narrow(p.window),
                .page_tokens = narrow(p.page_tokens),
                .context = narrow(p.context),
                .lengths = lengths_.data(),
                .lengths_vary = p.lengths_vary ? 1 : 0,
                .value_size = narrow(p.value_size()),
                .features = features_of(p).bits,
                .scale = static_cast<float>(p.scale()),
                .softcap = p.scores.softcap,
                .chunked = narrow(p.chunked)};
  }

  /// Why the plug-in will not run it, if it will not.
  std::optional<Refusal> plan() {
    headroom_plan plan{};
    if (const char* reason = plugin_->plan(&problem_, &plan)) return Refusal{reason};
    state_.reset(plan.state, [release = plugin_->release](void* state) {
      if (release != nullptr) release(state);
    });
    constexpr int64_t kMostBytes = int64_t{1} << 60;
    if (plan.workspace_bytes < 0 || plan.workspace_bytes > kMostBytes)
      throw WorkspaceError(fmt::format("the plug-in asks for a workspace of {} B", plan.workspace_bytes));
    workspace_.add(kPluginRegion, plan.workspace_bytes,
                   plugin_->prepare != nullptr ? Contents::prepared : Contents::scratch);
    return std::nullopt;
  }

  [[nodiscard]] const WorkspaceLayout& workspace() const override { return workspace_; }

  void prepare(const AttentionTensors& tensors, const Workspace& workspace, cudaStream_t stream) override {
    if (plugin_->prepare != nullptr) invoke(plugin_->prepare, tensors, workspace, stream);
  }
  void run(const AttentionTensors& tensors, const Workspace& workspace, cudaStream_t stream) const override {
    invoke(plugin_->run, tensors, workspace, stream);
  }

 private:
  void invoke(decltype(headroom_plugin::run) function, const AttentionTensors& tensors,
              const Workspace& workspace, cudaStream_t stream) const {
    const KvCache& kv = tensors.kv;
    const headroom_call call{.q = tensors.q,
                             .out = tensors.out,
                             .k = kv.k,
                             .v = kv.v,
                             .q_token_stride = tensors.q_token_stride,
                             .page_stride = kv.page_stride,
                             .head_stride = kv.head_stride,
                             .token_stride = kv.token_stride,
                             .page_tokens = kv.page_tokens,
                             .pages_per_sequence = kv.pages_per_sequence,
                             .beam_sources_stride = kv.beam_sources_stride,
                             .lengths = kv.lengths,
                             .first_query = tensors.first_query,
                             .page_table = kv.page_table,
                             .first_token = kv.first_token,
                             .prompt_lengths = kv.prompt_lengths,
                             .beam_sources = kv.beam_sources,
                             .workspace = workspace.region(kPluginRegion),
                             .stream = stream,
                             .sinks = tensors.sinks,
                             .lse = tensors.lse};
    if (const char* message = function(&problem_, state_.get(), &call))
      throw LaunchError(cudaErrorUnknown, fmt::format("the plug-in failed: {}", message));
  }

  const headroom_plugin* plugin_;
  std::vector<int32_t> lengths_;
  headroom_problem problem_{};
  std::shared_ptr<void> state_;
  WorkspaceLayout workspace_;
};

class PluginBackend final : public Backend {
 public:
  explicit PluginBackend(const headroom_plugin& plugin) : plugin_(&plugin) {}

  [[nodiscard]] Features features() const override {
    const bool declares = plugin_->version >= 2 && plugin_->features != 0;
    return declares ? Features::from_bits(plugin_->features & kVersion2Features.bits) : kVersion1Features;
  }

  Planned<std::unique_ptr<Call>> plan(Op op, const Problem& problem) override {
    if (op == Op::combine || op == Op::mixed) return Refusal{"a plug-in runs decode, fmha and tpot"};
    auto call = std::make_unique<PluginCall>(*plugin_, op, problem);
    if (auto refusal = call->plan()) return *refusal;
    return call;
  }

 private:
  const headroom_plugin* plugin_;
};

}  // namespace

std::unique_ptr<Backend> make_plugin_backend(const std::string& file) {
  const auto refuse = [&](std::string_view reason) {
    return InputError(
        fmt::format("{} is not a plug-in that can be used: {}", in_quotes(file), printable(reason)));
  };
  // Without a slash, dlopen would search the system's folders.
  void* library =
      dlopen((file.find('/') == std::string::npos ? "./" + file : file).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw refuse(dlerror());  // NOLINT(concurrency-mt-unsafe): one thread loads
  auto* entry = reinterpret_cast<decltype(&headroom_get_plugin)>(dlsym(library, "headroom_get_plugin"));
  if (entry == nullptr) throw refuse("it does not export headroom_get_plugin");
  const headroom_plugin* plugin = entry();
  if (plugin == nullptr) throw refuse("headroom_get_plugin returned null");
  if (plugin->version < 1 || plugin->version > HEADROOM_PLUGIN_VERSION)
    throw refuse(fmt::format("its interface is version {}, and this Headroom has {}", plugin->version,
                             HEADROOM_PLUGIN_VERSION));
  if (plugin->plan == nullptr || plugin->run == nullptr) throw refuse("it has no plan or no run");
  return std::make_unique<PluginBackend>(*plugin);
}

}  // namespace headroom
