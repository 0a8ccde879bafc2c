#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace headroom {

/// Reads a card's state through NVML, and never sets any. The library is loaded at run time and its few calls
/// are declared here, because not every toolkit has its header. Without it every answer is empty.
class Nvml {
 public:
  /// By the card's PCI bus address: NVML numbers the cards its own way, and ignores CUDA_VISIBLE_DEVICES.
  explicit Nvml(const std::string& bus_id);

  [[nodiscard]] std::optional<std::string> driver_version() const;
  [[nodiscard]] std::optional<int> sm_clock_mhz() const;
  /// What holds the clock down now, idleness aside: "power_cap", "thermal", ...
  [[nodiscard]] std::vector<std::string> throttle_reasons() const;
  [[nodiscard]] bool is_power_capped() const;
  /// The device memory that this process holds on the card. Empty if NVML cannot tell this process from the
  /// others on it, as in some containers.
  [[nodiscard]] std::optional<std::int64_t> process_bytes() const;

 private:
  [[nodiscard]] std::uint64_t throttle_bits() const;
  template <typename... Arguments>
  bool call(const char* name, Arguments... arguments) const;

  std::unique_ptr<void, int (*)(void*)> library_;
  void* device_ = nullptr;
};

}  // namespace headroom
