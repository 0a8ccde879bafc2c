#pragma once

// NVTX's ranges as events, whichever of its interfaces opens or closes them. A range that the core interface
// opens may be closed through the payload extension, as NCCL's are.

#include <string>
#include <type_traits>

#include <nvtx3/nvToolsExt.h>

namespace headroom {

/// The handle of a domain or of a registered string is the address of its text, which is kept for good.
void* handle_for(std::string text);
std::string text_behind(const void* handle);

/// These two return the range's level of nesting.
int push_range(nvtxDomainHandle_t domain, const std::string& message);
int pop_range(nvtxDomainHandle_t domain);

nvtxRangeId_t start_range(nvtxDomainHandle_t domain, const std::string& message);
void end_range(nvtxDomainHandle_t domain, nvtxRangeId_t range);

/// `kFunction` as the program may call it. If it throws, the call does nothing and returns zero.
template <auto kFunction>
inline constexpr auto kShielded = []<typename Result, typename... Arguments>(Result (*)(Arguments...)) {
  return +[](Arguments... arguments) noexcept -> Result {
    try {
      return kFunction(arguments...);
    } catch (...) {
      return Result();
    }
  };
}(kFunction);

}  // namespace headroom
