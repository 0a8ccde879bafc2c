#include "analysis/record/attention.hpp"

#include <algorithm>
#include <utility>

#include "analysis/json/document.hpp"
#include "profiles/embedded_file.hpp"
#include "profiles/kernel_name.hpp"

namespace headroom {

std::span<const EmbeddedFile> attention_files();

namespace {

/// The name of the first list in a section that has a pattern for the kernel. Empty if none has.
std::string_view list_matching(std::string_view section, const std::string& kernel) {
  static const JsonDocument document(attention_files().front().text, "attention_kernels.json");
  const std::string name = lower_case(kernel);
  for (const JsonValue& list : document.root().members(section)) {
    for (const JsonValue& pattern : list.items()) {
      if (matches(pattern.as<std::string>(), name)) return list.key();
    }
  }
  return {};
}

UnfusedAttention::Role role_of(std::string_view symbol) {
  using Role = UnfusedAttention::Role;
  constexpr std::array<std::string_view, 3> kRoleNames{"softmax", "between", "product"};
  const std::string kernel = kernel_name(std::string(symbol));
  if (!list_matching("fused", kernel).empty()) return Role::other;
  return static_cast<Role>(
      find_name(list_matching("unfused", kernel), kRoleNames).value_or(kRoleNames.size()));
}

}  // namespace

std::vector<AttentionUse> fused_attention_in(const std::vector<LaunchRecord>& launches) {
  std::vector<AttentionUse> uses;
  std::map<std::string_view, std::string_view> paths;  // A kernel may have thousands of shapes.
  for (const LaunchRecord& launch : launches) {
    const auto [entry, is_new] = paths.try_emplace(launch.kernel);
    if (is_new) entry->second = list_matching("fused", launch.kernel);
    if (entry->second.empty() || launch.failed()) continue;
    const auto known = std::ranges::find(uses, entry->second, &AttentionUse::path);
    (known != uses.end() ? *known : uses.emplace_back(AttentionUse{std::string(entry->second)})).count +=
        launch.count;
  }
  return uses;
}

std::optional<StackId> UnfusedAttention::follow(const LaunchCall& launch, int32_t thread,
                                                StackId latest_tensor) {
  auto known = kernels_.find(launch.symbol);
  if (known == kernels_.end()) known = kernels_.emplace(launch.symbol, Kernel{role_of(launch.symbol)}).first;
  Kernel& kernel = known->second;
  if (kernel.role == Role::between) return std::nullopt;

  Progress& progress = threads_[thread];
  const Progress before = std::exchange(progress, {.has_product = kernel.role == Role::product});
  if (kernel.role == Role::softmax && before.has_product)
    progress = {.softmax = &kernel, .stack = latest_tensor};
  if (kernel.role != Role::product || before.softmax == nullptr) return std::nullopt;
  if (launch.must_run) return before.stack;
  before.softmax->captured = before.stack;
  return std::nullopt;
}

std::optional<StackId> UnfusedAttention::replayed_by(const KernelRun& run) const {
  const auto known = run.in_graph ? kernels_.find(run.symbol) : kernels_.end();
  return known != kernels_.end() ? known->second.captured : std::nullopt;
}

}  // namespace headroom
