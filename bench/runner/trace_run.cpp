#include "bench/runner/trace_run.hpp"

#include <fmt/core.h>

#include "analysis/text/names.hpp"
#include "analysis/text/quantity.hpp"
#include "bench/cases/request_notation.hpp"
#include "bench/planning/trace_plan.hpp"
#include "bench/planning/trace_times.hpp"
#include "bench/runner/worker.hpp"

namespace headroom {

Row run_trace(const Case& c, const GpuLimits& gpu, const Selection& settings, Seconds timeout,
              const std::function<void(const std::string&)>& say) {
  const Row plan = plan_trace(c, gpu, settings.defects, true);
  std::vector<std::string> names;
  std::vector<Case> left;
  std::map<std::string, int64_t> numbers;  // Steps with one batch are one case.
  for (const ReplayedStep& step : plan.replay->steps) {
    Case as_case = step_of(c, parse_requests(step.requests));
    names.push_back(name_of(as_case));
    if (numbers.try_emplace(names.back(), step.number).second) left.push_back(std::move(as_case));
  }
  std::map<std::string, Row> rows;
  while (!left.empty()) {
    Worker worker(settings, left, timeout);
    while (const std::optional<Row> row = worker.next_row()) {
      rows.emplace(row->name, *row);
      say(fmt::format("    [{}/{}] {:>9}  step {} of {}", rows.size(), numbers.size(),
                      row->timing ? readable_seconds(row->timing->seconds) : to_string(row->status),
                      with_commas(numbers.at(row->name)), with_commas(plan.replay->step_count)));
    }
    std::erase_if(left, [&](const Case& step) { return rows.contains(name_of(step)); });
  }
  return measured_trace(c, gpu, *plan.replay,
                        collect(names, [&](const std::string& name) { return rows.at(name); }));
}

}  // namespace headroom
