#include "bench/process/native_frames.hpp"

#include <fmt/core.h>

#include "analysis/text/names.hpp"
#include "analysis/text/quantity.hpp"
#include "bench/process/child_process.hpp"

namespace headroom {
namespace {

/// For each address in one object: the frames that it stands for, the innermost first.
using Addresses = std::map<uint64_t, CallStack>;

std::vector<CallStack*> stacks_in(Result& result) {
  std::vector<CallStack*> stacks;
  for (Row& row : result.rows) {
    Explanation& explanation = row.explanation;
    stacks.insert(stacks.end(), {&explanation.fault_stack, &explanation.growth_stack});
    for (MemoryOwner& owner : explanation.peak_owners) stacks.push_back(&owner.stack);
    for (auto& [bytes, origin] : explanation.failures) stacks.push_back(&origin.stack);
    for (AttentionUse& use : explanation.attention) stacks.push_back(&use.stack);
    for (RegionUse& allocation : row.workspace) stacks.push_back(&allocation.stack);
    if (!row.launches) continue;
    for (LaunchRecord& launch : *row.launches) stacks.push_back(&launch.stack);
  }
  return stacks;
}

/// `place` is "file:line", perhaps with a remark after it. What is not known is question marks.
void name_frame(const std::string& function, const std::string& place, bool has_symbols, Frame& frame) {
  const std::size_t colon = place.rfind(':');
  const std::string rest = place.substr(colon + 1);
  const int64_t line = to_integer(rest.substr(0, rest.find(' '))).value_or(0);
  if (function != "??" && (has_symbols || line > 0)) frame.function = function;
  if (line <= 0) return;
  frame.file = place.substr(0, colon);
  frame.line = static_cast<int>(line);
}

/// In a stripped file, addr2line names the nearest exported function, which is seldom the right one.
bool has_symbol_table(const std::string& object) {
  const auto sections = output_of({"sh", "-c", R"(readelf -SW "$0" 2>/dev/null)", object});
  return sections.value_or("").find(" .symtab ") != std::string::npos;
}

/// addr2line prints each address, and then two lines for each of its frames. False if it could not be run.
bool look_up_addresses(const std::string& object, Addresses& addresses) {
  // The shell drops its warnings, and turns its absence into a failure like any other.
  std::vector<std::string> command{"sh", "-c", R"(addr2line -aifC -e "$0" "$@" 2>/dev/null)", object};
  for (const auto& [offset, frames] : addresses) command.push_back(fmt::format("{:#x}", offset));
  const std::optional<std::string> output = output_of(command);
  const std::vector<std::string> lines = split(output.value_or(""), '\n');
  const bool has_symbols = has_symbol_table(object);
  std::size_t at = 0;
  for (auto& [offset, frames] : addresses) {
    for (++at; at + 1 < lines.size() && !lines[at].starts_with("0x"); at += 2)
      name_frame(lines[at], lines[at + 1], has_symbols,
                 frames.emplace_back(Frame{.object = object, .offset = offset}));
  }
  return output.has_value();
}

}  // namespace

void resolve_native_frames(Result& result) {
  const std::vector<CallStack*> stacks = stacks_in(result);
  std::map<std::string, Addresses> objects;
  for (const CallStack* stack : stacks) {
    for (const Frame& frame : *stack) {
      if (!frame.object.empty()) objects[frame.object].try_emplace(frame.offset);
    }
  }
  std::vector<std::string> unread;
  for (auto& [object, addresses] : objects) {
    if (!look_up_addresses(object, addresses)) unread.push_back(object);
  }
  for (CallStack* stack : stacks) {
    CallStack resolved;
    for (const Frame& frame : *stack) {
      const CallStack named = frame.object.empty() ? CallStack() : objects[frame.object][frame.offset];
      append(resolved, named);
      if (named.empty()) resolved.push_back(frame);
    }
    *stack = std::move(resolved);
  }
  if (unread.empty()) return;
  result.rows.front().notes.push_back(
      fmt::format("native frames in {} have only addresses: addr2line, from binutils, is missing or could "
                  "not read the file",
                  unread.front()));
}

}  // namespace headroom
