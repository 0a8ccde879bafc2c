#include "profiles/nvml.hpp"

#include <algorithm>
#include <array>
#include <span>

#include <dlfcn.h>
#include <unistd.h>

namespace headroom {

constexpr std::uint64_t kPowerCap = 0x04;

template <typename... Arguments>
bool Nvml::call(const char* name, Arguments... arguments) const {
  auto* function = reinterpret_cast<int (*)(Arguments...)>(library_ ? dlsym(library_.get(), name) : nullptr);
  return function != nullptr && function(arguments...) == 0;
}

Nvml::Nvml(const std::string& bus_id)
    : library_(dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_NODELETE), dlclose) {
  if (!call("nvmlInit_v2") || !call("nvmlDeviceGetHandleByPciBusId_v2", bus_id.c_str(), &device_))
    library_.reset();
}

std::optional<std::int64_t> Nvml::process_bytes() const {
  struct ProcessInfo {
    unsigned id;
    std::int64_t bytes;  // -1 where the driver does not know.
    unsigned gpu_instance;
    unsigned compute_instance;
  };
  std::array<ProcessInfo, 256> room{};
  unsigned count = room.size();
  if (!call("nvmlDeviceGetComputeRunningProcesses_v3", device_, &count, room.data())) return std::nullopt;
  const auto processes = std::span(room).first(count);
  auto ours = std::ranges::find(processes, static_cast<unsigned>(getpid()), &ProcessInfo::id);
  if (count == 1) ours = processes.begin();  // In a container NVML may give the host's process numbers.
  return ours != processes.end() && ours->bytes >= 0 ? std::optional(ours->bytes) : std::nullopt;
}

std::optional<std::string> Nvml::driver_version() const {
  std::array<char, 80> version{};
  if (!call("nvmlSystemGetDriverVersion", version.data(), unsigned{version.size()})) return std::nullopt;
  return version.data();
}

std::optional<int> Nvml::sm_clock_mhz() const {
  constexpr int kSmClock = 1;
  unsigned mhz = 0;
  if (!call("nvmlDeviceGetClockInfo", device_, kSmClock, &mhz)) return std::nullopt;
  return static_cast<int>(mhz);
}

std::uint64_t Nvml::throttle_bits() const {
  std::uint64_t active = 0;
  call("nvmlDeviceGetCurrentClocksThrottleReasons", device_, &active);
  return active;
}

bool Nvml::is_power_capped() const { return (throttle_bits() & kPowerCap) != 0; }

std::vector<std::string> Nvml::throttle_reasons() const {
  constexpr std::array<std::pair<std::uint64_t, const char*>, 6> kReasons{{{0x02, "application_clocks"},
                                                                           {kPowerCap, "power_cap"},
                                                                           {0x08, "hardware_slowdown"},
                                                                           {0x10, "sync_boost"},
                                                                           {0x60, "thermal"},
                                                                           {0x80, "power_brake"}}};
  const std::uint64_t active = throttle_bits();
  std::vector<std::string> reasons;
  for (const auto& [bits, name] : kReasons) {
    if ((active & bits) != 0) reasons.emplace_back(name);
  }
  unsigned processes = 0;  // With no room for the list the call fails, but it says how many there are.
  call("nvmlDeviceGetComputeRunningProcesses_v3", device_, &processes, static_cast<void*>(nullptr));
  if (processes > 1) reasons.emplace_back("other_process");
  return reasons;
}

}  // namespace headroom
