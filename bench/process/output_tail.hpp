#pragma once

#include <string>

#include "bench/process/child_process.hpp"

namespace headroom {

/// A pipe for a child's output, of which only the end is kept, however much is written.
class OutputTail {
 public:
  /// Throws UnavailableError.
  OutputTail();

  /// The descriptor to give the child.
  [[nodiscard]] int writing_end() const { return writing_end_.get(); }

  /// Takes what the pipe holds, without waiting. Returns whether there was anything.
  bool drain();

  /// The last few lines, as one.
  [[nodiscard]] std::string last_lines() const;

 private:
  std::optional<Descriptor> reading_end_;
  Descriptor writing_end_;
  std::string chunk_;
  std::string tail_;
};

}  // namespace headroom
