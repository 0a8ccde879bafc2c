#pragma once

// A request trace: the length of each request's prompt and output, in the order of the file.

#include <cstdint>
#include <string>
#include <vector>

namespace headroom {

inline constexpr int64_t kMostTraceBytes = int64_t{256} << 20;
inline constexpr int64_t kMostTraceLines = 2'000'000;
inline constexpr int64_t kMostTraceLength = int64_t{1} << 28;  ///< Of one prompt or one output.

struct TracedRequest {
  int64_t prompt_tokens = 0;
  int64_t output_tokens = 0;

  /// The keys in its last step. The last output token is never fed back.
  [[nodiscard]] int64_t final_tokens() const { return prompt_tokens + output_tokens - 1; }
  bool operator==(const TracedRequest&) const = default;
};

struct RequestTrace {
  std::string name;  ///< In a case's name.
  std::string path;
  std::vector<TracedRequest> requests;  ///< At least one, and each has a prompt and an output.
  int64_t longest_tokens = 0;
  std::vector<std::string> notes;  ///< What was left out or assumed.
};

/// Reads JSON lines, a table with a header, or two plain columns. Throws InputError, which names a bad row by
/// its line.
RequestTrace read_request_trace(const std::string& path);

}  // namespace headroom
