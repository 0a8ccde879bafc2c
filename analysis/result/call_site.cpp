#include "analysis/result/call_site.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"

namespace headroom {
namespace {

constexpr std::size_t kFunctionWidth = 60;

bool matches_any(std::string_view text, std::initializer_list<std::string_view> patterns) {
  return std::ranges::any_of(patterns, [&](std::string_view pattern) { return matches(pattern, text); });
}

bool is_in_package(const Frame& frame) {
  return matches("*-packages/*", frame.object.empty() ? frame.file : frame.object);
}

/// Code that only carries out a request: a framework, a language's own library or the CUDA runtime.
bool is_framework(const Frame& frame) {
  if (frame.object.empty()) {
    if (!is_in_package(frame))
      return matches_any(frame.file, {"*/lib/python3*", "*/lib64/python3*", "<frozen *"});
    return matches_any(frame.file, {"*-packages/torch/*", "*-packages/triton/*", "*-packages/jax/*",
                                    "*-packages/cupy/*", "*-packages/cuda/*"});
  }
  return matches_any(frame.object, {"/lib/*", "/lib64/*", "/usr/lib*", "*/libcudart.*", "*-packages/nvidia/*",
                                    "*/libcublas*", "*/libcudnn*", "*/libc10*", "*/libtorch*",
                                    "*/libpython3*", "*/libstdc++.*"}) ||
         matches_any(frame.file, {"/usr/include/*", "*/cuda*/include/*", "*.stub.c"}) ||
         matches_any(frame.function,
                     {"*__device_stub_*", "*__cudart*", "libcudart_*", "*cudaLaunchKernel*", "_start"}) ||
         (frame.file.empty() && frame.function.starts_with("cuda"));  // The runtime, linked statically.
}

std::string file_name_of(const std::string& path) { return path.substr(path.rfind('/') + 1); }

std::string describe_frame(const Frame& frame) {
  const std::string place = frame.file.empty()
                                ? fmt::format("{}+{:#x}", file_name_of(frame.object), frame.offset)
                                : fmt::format("{}:{}", file_name_of(frame.file), frame.line);
  return place + with_prefix(" in ", shortened(frame.function, kFunctionWidth));
}

}  // namespace

std::string call_site(const CallStack& stack) {
  if (stack.empty()) return "";
  const auto caller = std::ranges::find_if_not(stack, is_framework);
  if (caller == stack.end()) {
    // The allocator's own frames are the same in every stack.
    const auto named = std::ranges::find_if(
        stack, [](const Frame& frame) { return frame.function.starts_with("at::_ops::"); });
    return describe_frame(named != stack.end() ? *named : stack.front());
  }
  const auto own = std::find_if(
      caller, stack.end(), [](const Frame& frame) { return !is_framework(frame) && !is_in_package(frame); });
  if (own == caller || own == stack.end()) return describe_frame(*caller);
  return fmt::format("{}, from {}", describe_frame(*caller), describe_frame(*own));
}

}  // namespace headroom
