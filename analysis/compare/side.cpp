#include "analysis/compare/side.hpp"

#include <algorithm>

#include "analysis/result/call_site.hpp"

namespace headroom {
namespace {

int severity(Status status) { return is_failure(status) ? 2 : status == Status::ok ? 1 : 0; }

void add_launches(const std::vector<LaunchRecord>& launches, CaseSummary& summary) {
  std::vector<std::string>& kernels = summary.kernels ? *summary.kernels : summary.kernels.emplace();
  for (const LaunchRecord& launch : launches) {
    kernels.push_back(launch.kernel);
    const SharedMargin margin{launch.kernel, launch.shape.shared_bytes(),
                              launch.diagnosis.shared_limit_bytes};
    if (margin.used_bytes > 0 && margin.limit_bytes > 0 &&
        (!summary.shared || margin.free_bytes() < summary.shared->free_bytes())) {
      summary.shared = margin;
    }
  }
  std::sort(kernels.begin(), kernels.end());
  kernels.erase(std::unique(kernels.begin(), kernels.end()), kernels.end());
}

void add_memory(const Row& row, CaseSummary& summary) {
  summary.workspace_bytes = std::max(summary.workspace_bytes, row.workspace_peak_bytes);
  summary.tensor_bytes = std::max(summary.tensor_bytes, metric("tensor_peak_bytes").in(row));
  if (const auto bytes = metric("growth_bytes_per_visit").in(row);
      bytes && (!summary.growth || *bytes > summary.growth->bytes))
    summary.growth = {*bytes, call_site(row.explanation.growth_stack)};
  if (!row.driver_peak_bytes || (summary.held && summary.held->driver_bytes >= *row.driver_peak_bytes))
    return;
  summary.held = {row.held_peak_bytes.value_or(row.workspace_peak_bytes.value_or(0) + *row.driver_peak_bytes),
                  *row.driver_peak_bytes, row.driver_cause};
}

}  // namespace

void Side::add_row(const Row& row) {
  const auto [place, is_new] = places_.try_emplace(row.name, cases_.size());
  CaseSummary& summary = is_new ? cases_.emplace_back(CaseSummary{.name = row.name}) : cases_[place->second];
  if (is_new || severity(row.status) > severity(summary.status)) {
    summary.file = files_.size();
    summary.status = row.status;
    summary.message = row.message;
    summary.search = search_kind_of(row);
  }
  for (const auto& [axis, key] : kFileParams) {
    if (const ParamValue* path = find_param(row.params, key)) summary.paths[axis] = to_string(*path);
  }
  Entry& entry = open_file_[place->second];
  entry.tried |= row.status != Status::skipped;
  if (row.status == Status::ok) {
    ++summary.passed_rows;
    entry.steps = step_times_of(row);
  }
  if (row.status == Status::ok && row.timing) {
    ++summary.timed_rows;
    entry.repetitions.push_back(run_time(*row.timing));
    entry.launches_per_sample =
        metric("launches").in(row).value_or(0) / std::max(metric("visits").in(row).value_or(1), 1.0);
    summary.throttled |= !row.timing->throttle_reasons.empty();
  }
  if (auto edges = edges_of(row)) summary.edges.push_back(std::move(*edges));
  add_memory(row, summary);
  if (row.launches) add_launches(*row.launches, summary);
  for (const std::string& name : counters_) {
    if (const auto value = metric_or_counter(name).in(row)) {
      Extent& kept = summary.counters.try_emplace(name, Extent{*value, *value}).first->second;
      kept = {std::min(kept.least, *value), std::max(kept.most, *value), kept.rows + 1};
    }
  }
}

void Side::end_file(FileInfo file) {
  listings_.resize(cases_.size());
  std::vector<std::size_t>& content = contents_.emplace_back();
  for (const auto& [place, entry] : open_file_) {
    CaseSummary& summary = cases_[place];
    content.push_back(place);
    ++listings_[place];
    summary.attendance.tried += entry.tried ? 1 : 0;
    if (!entry.repetitions.empty()) summary.runs.push_back(pool_repetitions(entry.repetitions));
    if (file.context.mode != Mode::recorded) continue;  // A measured row's `tpot_ms` only restates its time.
    summary.recorded_launches = std::max(summary.recorded_launches, entry.launches_per_sample);
    if (entry.steps) summary.steps.push_back(*entry.steps);
  }
  open_file_.clear();
  count_runs();
  files_.push_back(std::move(file));
}

void Side::count_runs() {
  for (const std::vector<std::size_t>& content : contents_) {
    std::size_t runs = 0;
    for (const std::size_t place : content) runs = std::max(runs, listings_[place]);
    for (const std::size_t place : content)
      cases_[place].attendance.runs = std::max(cases_[place].attendance.runs, runs);
  }
}

void Side::read(const std::filesystem::path& path) {
  end_file(read_rows(path, [this](const Row& row) { add_row(row); }));
}

const CaseSummary* Side::find(const std::string& name) const {
  const auto place = places_.find(name);
  return place == places_.end() ? nullptr : &cases_[place->second];
}

}  // namespace headroom
