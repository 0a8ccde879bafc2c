#pragma once

#include "analysis/json/document.hpp"
#include "analysis/read/read.hpp"

namespace headroom {

/// Gives `sink` a row for each state, named "benchmark/Device=0 Axis=value". False if this is not nvbench's.
bool read_nvbench_benchmark(const JsonValue& json, const RowSink& sink);

/// Reads "meta" and "devices", and ignores any other member.
void read_nvbench_member(std::string_view key, const JsonValue& json, FileInfo& info);

}  // namespace headroom
