#include "profiles/call_stack.hpp"

namespace headroom {

void StackTable::add(const StackFrame& sent) {
  if (stacks_.size() >= kMaxStacks && !stacks_.contains(sent.stack)) return;
  std::vector<const Frame*>& stack = stacks_[sent.stack];
  if (sent.depth != stack.size()) return;  // Two threads may send the same stack at once.
  Frame frame{.function = std::string(sent.name), .line = sent.line, .offset = sent.offset};
  (sent.offset != 0 ? frame.object : frame.file) = sent.file;
  stack.push_back(&*frames_.insert(std::move(frame)).first);
}

CallStack StackTable::operator[](StackId id) const {
  CallStack stack;
  if (const auto known = stacks_.find(id); known != stacks_.end()) {
    for (const Frame* frame : known->second) stack.push_back(*frame);
  }
  return stack;
}

}  // namespace headroom
