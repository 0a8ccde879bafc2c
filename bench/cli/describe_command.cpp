#include <iostream>

#include "analysis/text/quantity.hpp"
#include "bench/cli/commands.hpp"
#include "bench/cli/model_output.hpp"
#include "bench/cli/result_output.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {

int describe_command(Arguments arguments) {
  CommandLine line("headroom describe",
                   "Shows how a model's config was read: its attention layers and their cache.",
                   "  headroom describe gpt-oss-20b\n"
                   "  headroom describe ./my-model --tp 8 --format json");
  std::vector<std::string> names;
  line.words("model", "a built-in model, a config.json or its folder, or org/name in the Hugging Face cache",
             names);
  int64_t ranks = 1;
  line.option("--tp", "N", "describe one of this many tensor-parallel ranks (1)",
              [&](const std::string& text) { ranks = parse_size(text); });
  bool as_json = false;
  declare_format(line, "what to print (text)", as_json);
  if (!line.parse(arguments)) return kExitOk;
  if (names.size() != 1) throw InputError("describe takes one model; see `headroom list models`");

  Model model = load_model(names.front());
  for (LayerGroup& group : model.attention_layers) group.call.heads = heads_of_rank(group.call.heads, ranks);
  if (as_json) {
    std::cout << model_json(model, ranks).text() << '\n';
  } else {
    print_model(model, ranks, std::cout);
  }
  return kExitOk;
}

}  // namespace headroom
