#include "bench/cases/sweep.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

#include <fmt/core.h>

#include "analysis/text/escape.hpp"
#include "kernels/plan/errors.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

using AxisSet = std::set<std::size_t>;

/// One wheel of the odometer that turns through a sweep's combinations.
struct Wheel {
  std::size_t axis = 0;
  const std::vector<Setting>* settings = nullptr;
  std::size_t position = 0;

  [[nodiscard]] const Setting& current() const { return (*settings)[position]; }
};

/// Slowest first.
std::vector<Wheel> wheels_of(const Sweep& sweep, const Sweep& overrides) {
  const std::size_t model = axis_index("model");
  const std::size_t heads = axis_index("heads");
  for (const Sweep* given : {&sweep, &overrides}) require_one_geometry(*given);
  const bool model_replaced = overrides.contains(model) || overrides.contains(heads);

  std::vector<Wheel> wheels;
  for (const auto& [axis, settings] : overrides) wheels.push_back({axis, &settings});
  for (const auto& [axis, settings] : sweep) {
    const bool replaced = axis == model || axis == heads ? model_replaced : overrides.contains(axis);
    if (!replaced) wheels.push_back({axis, &settings});
  }
  const std::size_t backend = axis_index("backend");
  std::ranges::sort(wheels, {},
                    [=](const Wheel& wheel) { return std::pair(wheel.axis == backend, wheel.axis); });
  return wheels;
}

/// False once every combination has been shown.
bool advance(std::vector<Wheel>& wheels) {
  for (auto wheel = wheels.rbegin(); wheel != wheels.rend(); ++wheel) {
    if (++wheel->position < wheel->settings->size()) return true;
    wheel->position = 0;
  }
  return false;
}

void require_within_limit(const std::vector<std::vector<Wheel>>& odometers) {
  double total = 0;
  for (const std::vector<Wheel>& wheels : odometers) {
    double combinations = 1;
    for (const Wheel& wheel : wheels) combinations *= static_cast<double>(wheel.settings->size());
    total += combinations;
  }
  if (total > kMaxSweepCases) {
    throw InputError(fmt::format("the sweep has {:.0f} combinations; the limit is {}, so split it", total,
                                 with_commas(kMaxSweepCases)));
  }
}

/// The case that the wheels show. Adds to `honoured` each axis whose value the case really has.
Case case_at(const std::vector<Wheel>& wheels, const Case& defaults, AxisSet& honoured) {
  Case as_asked = defaults;
  for (const Wheel& wheel : wheels) wheel.current().apply(as_asked);
  Case c = defaults;
  for (const Wheel& wheel : wheels) {
    if (axes()[wheel.axis].reach.includes(as_asked)) wheel.current().apply(c);
  }
  for (const Wheel& wheel : wheels) {
    const Axis& axis = axes()[wheel.axis];
    const auto is_default = [&](const Setting& setting) { return setting.value == axis.default_value(c); };
    if (axis.reach.includes(as_asked) || std::ranges::all_of(*wheel.settings, is_default))
      honoured.insert(wheel.axis);
  }
  return c;
}

void require_honoured(const Sweep& sweep, const AxisSet& honoured) {
  for (const auto& [index, settings] : sweep) {
    if (honoured.contains(index)) continue;
    const Axis& axis = axes()[index];
    throw InputError(
        fmt::format("{} would change nothing here: it applies to {}", axis.key, axis.reach.description));
  }
}

/// Valid cases in the order in which they came, each once.
class CaseList {
 public:
  void add(Case c) {
    if (c.trace) require_own_name(c.trace);
    const auto [entry, is_new] = places_.try_emplace(name_of(c), cases_.size());
    if (!is_new) return require_same(cases_[entry->second], c);
    try {
      validate(c);
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", entry->first, error.what()));
    }
    cases_.push_back(std::move(c));
  }

  std::vector<Case> take() { return std::move(cases_); }

 private:
  /// Files give a case only their short names.
  static void require_same(const Case& a, const Case& b) {
    const auto sizes = [](const Model& m) {
      return std::tie(m.attention_layers, m.hidden, m.mlp, m.vocabulary);
    };
    if (sizes(a.model) != sizes(b.model)) {
      throw InputError(fmt::format("two different models are both called {}; rename a config or its folder",
                                   in_quotes(a.model.name)));
    }
    if (a.backend_file != b.backend_file)
      throw InputError(fmt::format("two backends are both called {}; rename a file", in_quotes(a.backend)));
  }

  void require_own_name(const std::shared_ptr<const RequestTrace>& trace) {
    const auto& first = traces_.try_emplace(trace->name, trace).first->second;
    if (first != trace && first->requests != trace->requests)
      throw InputError(fmt::format("two traces are both called {}; rename a file", in_quotes(trace->name)));
  }

  std::vector<Case> cases_;
  std::map<std::string, std::shared_ptr<const RequestTrace>> traces_;
  std::unordered_map<std::string, std::size_t> places_;
};

}  // namespace

void require_one_geometry(const Sweep& sweep) {
  if (sweep.contains(axis_index("model")) && sweep.contains(axis_index("heads")))
    throw InputError("give a model or heads, not both");
}

std::vector<Case> expand(std::span<const Sweep> sweeps, const Sweep& overrides) {
  auto odometers = collect(sweeps, [&](const Sweep& sweep) { return wheels_of(sweep, overrides); });
  require_within_limit(odometers);

  const Case defaults{.model = load_model(kDefaultModel)};
  CaseList cases;
  AxisSet honoured_anywhere;
  for (std::size_t i = 0; i < sweeps.size(); ++i) {
    AxisSet honoured;
    do {
      cases.add(case_at(odometers[i], defaults, honoured));
    } while (advance(odometers[i]));
    // An override may rightly take a suite's own axis out of play, as `--op fmha` does to `reduce`.
    if (overrides.empty()) require_honoured(sweeps[i], honoured);
    honoured_anywhere.merge(honoured);
  }
  require_honoured(overrides, honoured_anywhere);
  return cases.take();
}

}  // namespace headroom
