#include "analysis/record/trace.hpp"

#include <ostream>
#include <utility>

#include <fmt/core.h>

#include "analysis/json/json.hpp"
#include "profiles/kernel_name.hpp"

namespace headroom {
namespace {

/// A stream's track is a made-up thread, numbered above every real one.
constexpr int64_t kFirstStreamTrack = 1 << 23;

std::string named(std::string_view name) {
  return fmt::format(R"(,"args":{{"name":{}}})", Json(name).text());
}

}  // namespace

Trace::Trace(std::ostream& out) : out_(out) { out_ << R"({"displayTimeUnit":"ns","traceEvents":[)"; }

Trace::~Trace() { out_ << "\n]}\n"; }

void Trace::write(char phase, const Place& place, std::string_view name, std::string_view more) {
  const double microseconds = static_cast<double>(std::max(place.time_ns, origin_ns_) - origin_ns_) / 1e3;
  out_ << fmt::format(R"({}{{"ph":"{}","pid":{},"tid":{},"ts":{:.3f},"name":{}{}}})",
                      std::exchange(separator_, ",\n"), phase, place.process, place.track, microseconds,
                      Json(name).text(), more);
}

const std::string& Trace::name_of(std::string_view symbol) {
  const auto known = kernel_names_.find(symbol);
  if (known != kernel_names_.end()) return known->second;
  return kernel_names_.emplace(symbol, kernel_name(std::string(symbol))).first->second;
}

void Trace::add_kernel(int32_t process, const KernelRun& run) {
  if (run.start_ns == 0) return;
  const std::size_t lane = lanes_[{process, run.stream}].place(run.start_ns, run.end_ns);
  const auto [stream, is_new] =
      stream_tracks_.try_emplace({process, run.stream, lane}, kFirstStreamTrack + std::ssize(stream_tracks_));
  const Place place{process, stream->second, run.start_ns};
  if (is_new) {
    const std::string suffix = lane > 0 ? fmt::format(", lane {}", lane + 1) : "";
    write('M', place, "thread_name", named(fmt::format("GPU stream {}{}", run.stream, suffix)));
  }
  const LaunchShape& shape = run.shape;
  write(
      'X', place, name_of(run.symbol),
      fmt::format(
          R"(,"dur":{:.3f},"args":{{"grid":[{},{},{}],"block":[{},{},{}],"shared_bytes":{},"registers":{}}})",
          static_cast<double>(run.end_ns - run.start_ns) / 1e3, shape.grid.x, shape.grid.y, shape.grid.z,
          shape.block.x, shape.block.y, shape.block.z, shape.shared_bytes(), run.registers));
}

void Trace::add_range(const Place& place, const RangeEvent& range) {
  using Kind = RangeEvent::Kind;
  if (range.kind == Kind::push || range.kind == Kind::pop)
    return write(range.kind == Kind::push ? 'B' : 'E', place, range.name);
  const std::string identity = fmt::format(R"(,"cat":"nvtx","id2":{{"local":"{}"}})", range.key);
  if (range.kind == Kind::start) {
    write('b', place, started_ranges_[{place.process, range.key}] = range.name, identity);
  } else if (const auto started = started_ranges_.extract({place.process, range.key})) {
    write('e', place, started.mapped(), identity);
  }
}

void Trace::add(int32_t process, const Stamp& stamp, const Event& event, int64_t live_bytes) {
  if (origin_ns_ == 0) origin_ns_ = stamp.time_ns;
  const Place place{process, stamp.thread, stamp.time_ns};
  if (const auto* run = std::get_if<KernelRun>(&event)) {
    add_kernel(process, *run);
  } else if (const auto* range = std::get_if<RangeEvent>(&event)) {
    add_range(place, *range);
  } else if (const auto* memory = std::get_if<MemoryEvent>(&event)) {
    if (memory->kind == MemoryEvent::Kind::fail)
      write('i', place, fmt::format("failed to allocate {} B", memory->bytes));
    write('C', place, "device memory", fmt::format(R"(,"args":{{"bytes":{}}})", live_bytes));
  } else if (const auto* refusal = std::get_if<RefusedLaunch>(&event)) {
    write('i', place, fmt::format("{}: {}", refusal->error, name_of(refusal->symbol)));
  } else if (const auto* fault = std::get_if<DeviceFault>(&event)) {
    write('i', place, fault->error);
  } else if (const auto* started = std::get_if<ProcessStarted>(&event)) {
    write('M', place, "process_name", named(started->name));
  }
}

void Trace::add(int32_t process, const Stamp& stamp, const Detail& detail) {
  const Place place{process, stamp.thread, stamp.time_ns};
  if (const auto* failure = std::get_if<FailedCall>(&detail); failure != nullptr && !failure->is_probe) {
    write('i', place, fmt::format("{}: {}", failure->error, failure->name));
  } else if (const auto* held = std::get_if<HeldReading>(&detail)) {
    write('C', place, "held by the process", fmt::format(R"(,"args":{{"bytes":{}}})", held->bytes));
  }
}

}  // namespace headroom
