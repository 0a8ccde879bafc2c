#pragma once

// Where in a program something happened. A process sends each of its stacks once, and its events then name
// the stack by a number.

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace headroom {

/// A hash of a stack's frames and its process. 0 means that there is no stack.
using StackId = std::uint64_t;

struct Frame {
  std::string function;
  std::string file;  ///< The source file. Empty for native code without debug information.
  int line = 0;
  std::string object;        ///< The program or library that holds a native frame. Empty for Python.
  std::uint64_t offset = 0;  ///< The call's address in that file.

  auto operator<=>(const Frame&) const = default;
};

/// The innermost frame first.
using CallStack = std::vector<Frame>;

/// One frame of a stack that the process has not sent before.
struct StackFrame {
  StackId stack = 0;
  std::uint32_t depth = 0;
  std::string_view name;  ///< Of a Python function.
  std::string_view file;  ///< Python's source file, or the object that holds native code.
  int line = 0;
  std::uint64_t offset = 0;  ///< 0 for Python.
};

class StackTable {
 public:
  /// Stacks past this many are not kept, so that a program which generates code without end costs no memory.
  static constexpr std::size_t kMaxStacks = 1 << 16;

  void add(const StackFrame& sent);
  /// Empty for a stack that is not known.
  [[nodiscard]] CallStack operator[](StackId id) const;

 private:
  std::set<Frame> frames_;
  std::unordered_map<StackId, std::vector<const Frame*>> stacks_;
};

}  // namespace headroom
