#pragma once

// The calling thread's Python frames.
//
// Frameworks release the GIL around their calls to CUDA, and taking it in a hook could deadlock. So the
// frames are read straight from the interpreter's structures. That is safe for a thread's own frames, which
// cannot change while it is inside a call, and it needs the layout of each version of CPython.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace headroom {

/// Valid until the Python function returns.
struct PythonFrame {
  const char* code;
  int32_t instruction_offset;  ///< In bytes.
  int32_t first_line;
  const char* file;  ///< With the first line, it tells apart two code objects that had the same address.
};

class PythonFrames {
 public:
  /// Looks for an interpreter in this process.
  PythonFrames();

  /// The interpreter's version, if there is one and its frames cannot be read: "3.15.0".
  [[nodiscard]] const std::string& unknown_version() const { return unknown_version_; }
  [[nodiscard]] bool is_present() const { return layout_ != nullptr || !unknown_version_.empty(); }

  /// The innermost frames, up to a fixed number. None on a thread that runs no Python code.
  [[nodiscard]] std::vector<PythonFrame> read() const;
  /// A hash of those frames, which is much cheaper than reading them. Empty if there are none.
  [[nodiscard]] std::optional<uint64_t> digest() const;

  [[nodiscard]] std::string function_of(const PythonFrame& frame) const;
  [[nodiscard]] std::string file_of(const PythonFrame& frame) const { return text_of(frame.file); }
  [[nodiscard]] int line_of(const PythonFrame& frame) const;

 private:
  struct Layout;

  static const Layout* layout_of(std::string_view version);
  void for_each_frame(auto visit) const;
  [[nodiscard]] std::string text_of(const char* string) const;

  const Layout* layout_ = nullptr;
  std::string unknown_version_;
  const char* (*this_thread_)();
  int (*is_finalizing_)();
  int (*line_at_)(const char* code, int offset);
  const void* code_type_;
  const void* string_type_;
};

}  // namespace headroom
