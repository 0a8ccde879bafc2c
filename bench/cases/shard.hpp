#pragma once

#include <optional>
#include <vector>

#include "bench/cases/case.hpp"
#include "bench/cases/command_line.hpp"

namespace headroom {

void declare_shard(CommandLine& line, std::optional<Shard>& shard);

/// Keeps the cases of the shard with this index and count, and fills in the rest of it. The cases are dealt
/// out in turn, so that each shard gets small and large ones, with rivals together. Throws InputError if a
/// shard would be empty.
void keep_shard(Shard& shard, std::vector<Case>& cases);

}  // namespace headroom
