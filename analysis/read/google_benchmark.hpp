#pragma once

#include <map>
#include <string>
#include <unordered_set>

#include "analysis/json/document.hpp"
#include "analysis/read/read.hpp"

namespace headroom {

/// The name, outcome, time and counters, which our rows spell as Google Benchmark's do.
Row read_common_keys(const JsonValue& json);

void read_google_benchmark_context(const JsonValue& json, FileInfo& info);

/// Reads the rows of any version of Google Benchmark. An aggregate such as `_median` is never a case of its
/// own: it is dropped where the repetitions are in the file, and stands in for them where they are not.
class GoogleBenchmarkReader {
 public:
  explicit GoogleBenchmarkReader(RowSink sink) : sink_(std::move(sink)) {}

  /// False if the object is not a benchmark's row.
  bool read(const JsonValue& json);

  /// Hands over the cases that had only aggregates.
  void finish();

 private:
  struct Aggregates {
    std::map<std::string, Row> rows;  ///< By kind: "mean", "median", "stddev", ...
    bool declared = false;            ///< By `run_type`. Before version 1.5 only the names' endings tell.
    int64_t repetitions = 0;
  };

  void emit(Row row);
  void emit_summary(const std::string& name, Aggregates& aggregates);

  RowSink sink_;
  std::unordered_set<std::string> repeated_;  ///< The cases whose own rows were seen.
  std::map<std::string, Aggregates> aggregates_;
};

}  // namespace headroom
