#include "profiles/inject/nvtx_ranges.hpp"

#include <atomic>
#include <mutex>
#include <set>

#include "profiles/stream/sender.hpp"

namespace headroom {
namespace {

thread_local int depth = 0;
std::atomic<nvtxRangeId_t> last_range = 0;

std::string range_name(nvtxDomainHandle_t domain, const std::string& message) {
  return domain == nullptr ? message : text_behind(domain) + "/" + message;
}

}  // namespace

void* handle_for(std::string text) {
  static std::mutex mutex;
  static auto* const texts = new std::set<std::string>;
  const std::lock_guard lock(mutex);
  return const_cast<char*>(texts->insert(std::move(text)).first->c_str());
}

std::string text_behind(const void* handle) {
  return handle != nullptr ? static_cast<const char*>(handle) : "";
}

int push_range(nvtxDomainHandle_t domain, const std::string& message) {
  send_event(
      RangeEvent{RangeEvent::Kind::push, reinterpret_cast<uint64_t>(domain), range_name(domain, message)});
  return depth++;
}

int pop_range(nvtxDomainHandle_t domain) {
  send_event(RangeEvent{RangeEvent::Kind::pop, reinterpret_cast<uint64_t>(domain)});
  return depth > 0 ? --depth : -1;
}

nvtxRangeId_t start_range(nvtxDomainHandle_t domain, const std::string& message) {
  const nvtxRangeId_t range = ++last_range;
  send_event(RangeEvent{RangeEvent::Kind::start, range, range_name(domain, message)});
  return range;
}

void end_range(nvtxDomainHandle_t /*domain*/, nvtxRangeId_t range) {
  send_event(RangeEvent{RangeEvent::Kind::end, range});
}

}  // namespace headroom
