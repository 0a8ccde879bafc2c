#pragma once

#include <iosfwd>
#include <map>
#include <string>

#include "analysis/record/lanes.hpp"
#include "profiles/events.hpp"

namespace headroom {

/// A timeline in Chrome's trace format, which Perfetto opens: a track for each stream and each thread's
/// ranges, one for device memory, and a mark at each failure. Perfetto drops slices that overlap on one
/// track, so a stream whose kernels overlap gets more tracks. It is written as the events come, and closed as
/// it goes.
class Trace {
 public:
  explicit Trace(std::ostream& out);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

  /// `live_bytes` is the process's device memory after the event.
  void add(int32_t process, const Stamp& stamp, const Event& event, int64_t live_bytes);
  void add(int32_t process, const Stamp& stamp, const Detail& detail);

 private:
  struct Place {
    int32_t process = 0;
    int64_t track = 0;
    uint64_t time_ns = 0;
  };

  void write(char phase, const Place& place, std::string_view name, std::string_view more = {});
  void add_kernel(int32_t process, const KernelRun& run);
  void add_range(const Place& place, const RangeEvent& range);
  const std::string& name_of(std::string_view symbol);

  std::ostream& out_;
  const char* separator_ = "\n";
  uint64_t origin_ns_ = 0;
  std::map<std::string, std::string, std::less<>> kernel_names_;
  std::map<std::pair<int32_t, uint32_t>, Lanes> lanes_;                          ///< By process and stream.
  std::map<std::tuple<int32_t, uint32_t, std::size_t>, int64_t> stream_tracks_;  ///< And by lane.
  std::map<std::pair<int32_t, uint64_t>, std::string> started_ranges_;
};

}  // namespace headroom
