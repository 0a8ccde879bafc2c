// Stands in for the injection library inside a real Python, which calls it through ctypes. The part that
// takes stacks and follows PyTorch is the real one.

#include <cstdlib>

#include "profiles/inject/origins.hpp"
#include "profiles/stream/sender.hpp"

namespace headroom {
namespace {

Origins* origins = nullptr;

}  // namespace

extern "C" void start_cuda() {
  origins = new Origins([] { return std::optional<int64_t>(0); });
  send_event(CudaStarted{.name = "130001"});
  std::atexit([] { send_event(ProcessEnded{}); });
}

extern "C" void allocate(int bytes) {
  static uint64_t address = 0;
  origins->send(MemoryEvent{MemoryEvent::Kind::allocate, ++address, bytes});
}

}  // namespace headroom
