#include "analysis/record/tensor_tracer.hpp"

#include <fmt/core.h>

namespace headroom {

void TensorTracer::add(const TensorEvent& event) {
  if (overflowed_) return;
  if (event.bytes <= 0) {
    if (const auto freed = live_.extract(event.address))
      tensors_[freed.mapped()].freed_before = tensors_.size();
  } else if (tensors_.size() < kMaxTensors) {
    live_[event.address] = tensors_.size();
    tensors_.push_back({event.bytes, event.stack});
  } else {
    *this = {};
    overflowed_ = true;
  }
}

TensorTrace TensorTracer::trace(const StackTable& stacks) const {
  const auto hash_of_frames = [&](StackId stack) {
    std::string frames;
    for (const Frame& frame : stacks[stack])
      frames += fmt::format("{}:{}+{};", frame.file, frame.line, frame.offset);
    return std::hash<std::string>()(frames);
  };
  std::unordered_map<StackId, uint64_t> origins;
  TensorTrace trace = tensors_;
  for (TracedTensor& tensor : trace) {
    const auto [origin, is_new] = origins.try_emplace(tensor.origin);
    if (is_new) origin->second = hash_of_frames(tensor.origin);
    tensor.origin = origin->second;
  }
  return trace;
}

}  // namespace headroom
