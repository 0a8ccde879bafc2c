#pragma once

#include "bench/measure/card.hpp"

namespace headroom {

/// All that a benchmark binary does, and its exit code. Without an `op` it runs cases of any, as the Python
/// worker does.
int benchmark_main(std::optional<Op> op, std::vector<char*> arguments, const PythonLoader& load_python = {});

}  // namespace headroom
