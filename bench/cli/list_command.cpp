#include <iostream>

#include "analysis/text/names.hpp"
#include "analysis/text/table.hpp"
#include "bench/cases/backends.hpp"
#include "bench/cases/gpu_file.hpp"
#include "bench/cases/suite.hpp"
#include "bench/cli/commands.hpp"
#include "bench/cli/model_output.hpp"
#include "bench/planning/defects.hpp"
#include "bench/planning/support_matrix.hpp"
#include "bench/runner/python.hpp"
#include "bench/runner/worker.hpp"
#include "kernels/plan/errors.hpp"
#include "kernels/plan/text.hpp"
#include "profiles/gpus.hpp"

namespace headroom {
namespace {

constexpr auto kRight = Table::Align::right;

Table suites() {
  Table table({{"Suite"}, {"Cases", kRight}, {"What it holds"}});
  for (const std::string_view name : built_in_suite_names()) {
    const Suite suite = load_suite(name);
    table.add({std::string(name), std::to_string(expand(suite.sweeps).size()), suite.description});
  }
  return table;
}

Table models() {
  Table table({{"Model"}, {"Heads"}, {"Layers", kRight}, {"Attention layers"}});
  for (const std::string_view name : built_in_model_names()) {
    const Model model = load_model(name);
    table.add({model.name, geometry_text(model.attention_layers.front().call, '/'),
               std::to_string(model.layers), layers_in_brief(model)});
  }
  return table;
}

Table gpus() {
  Table table(
      {{"GPU"}, {"Name"}, {"sm", kRight}, {"SMs", kRight}, {"Shared a block", kRight}, {"Memory", kRight}});
  for (const std::string_view name : built_in_gpu_names()) {
    const GpuLimits gpu = load_gpu(name);
    table.add({std::string(name), gpu.name, std::to_string(gpu.sm), std::to_string(gpu.sm_count),
               with_commas(gpu.shared_opt_in_bytes) + " B", with_commas(gpu.memory_bytes / kMiB) + " MiB"});
  }
  return table;
}

Table defects() {
  Table table({{"Defect"}, {"What it is"}});
  for (const DefectInfo& info : kDefects) table.add({std::string(info.name), std::string(info.summary)});
  return table;
}

Table backends() {
  const auto known = backend_availability();
  Table table({{"Backend"}, {"Version"}, {"What it is"}});
  for (const BackendInfo& info : kBackends) {
    const auto& [version, how_to_install] = known.find(info.name)->second;
    table.add(
        {std::string(info.name), version.empty() ? "not installed" : version, std::string(info.summary)},
        version.empty() ? how_to_install : "");
  }
  return table;
}

struct Listing {
  std::string_view name;
  Table (*table)();
};

constexpr std::array kListings{
    Listing{"suites", suites},     Listing{"models", models},
    Listing{"gpus", gpus},         Listing{"defects", defects},
    Listing{"backends", backends}, Listing{"kernels", nullptr},  // It takes a GPU.
};

}  // namespace

int list_command(Arguments arguments) {
  CommandLine line("headroom list", "Lists what is built in.",
                   "  headroom list models\n"
                   "  headroom list gpus --probe > card.json\n"
                   "  headroom list kernels --gpu rtx-5090");
  std::vector<std::string> kinds;
  line.words("what", "suites, models, gpus, defects, backends or kernels", kinds);
  bool probe = false;
  line.flag("--probe", "for gpus: print the first visible card as a file that --gpu reads", probe);
  std::optional<GpuLimits> gpu;
  Defects active_defects;
  line.option("--gpu", "NAME|FILE", "for kernels: the GPU",
              [&](const std::string& name) { gpu = choose_gpu(name); });
  declare_defects(line, "for kernels: an upstream fault to switch on", active_defects);
  if (!line.parse(arguments)) return kExitOk;
  if (kinds.size() != 1)
    throw InputError("list takes one of suites, models, gpus, defects, backends and kernels");
  const auto table = require_entry("list", kinds.front(), kListings).table;
  if (probe && table != gpus) throw InputError("--probe goes with `list gpus`");
  if ((gpu || !active_defects.empty()) && table != nullptr)
    throw InputError("--gpu and --defect go with `list kernels`");
  if (probe) {
    std::cout << gpu_file_text(local_gpu({}));
  } else if (table == nullptr) {
    if (!gpu) throw InputError("list kernels needs --gpu; see `headroom list gpus`");
    support_matrix(*gpu, active_defects).print(std::cout);
    std::cout << '\n' << kSupportMatrixExample << '\n';
  } else {
    table().print(std::cout);
  }
  return kExitOk;
}

}  // namespace headroom
