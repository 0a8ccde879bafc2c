// Stands in for a CUDA program where there is no GPU: it sends the events that the injection library would.
// Its arguments are a script, such as `push step launch combine 4096 1 pop kill`.

#include <algorithm>
#include <csignal>
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include <dlfcn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "profiles/gpus.hpp"
#include "profiles/inject/origins.hpp"
#include "profiles/stream/sender.hpp"
#include "profiles/stream/socket.hpp"

namespace headroom {
namespace {

const GpuLimits kGpu = load_gpu("h100");

void start_cuda() {
  send_event(CudaStarted{.name = "130001"});
  send_event(GpuSeen{kGpu.name, kGpu.sm, kGpu.sm_count, kGpu.shared_opt_in_bytes, kGpu.shared_per_sm_bytes,
                     kGpu.memory_bytes});
}

/// A kernel takes 10 us, and starts 25 us after the one before.
void launch(const std::string& kernel, int64_t shared_bytes, int64_t grid_y) {
  static uint32_t correlation = 0;
  const LaunchShape shape{.grid = {1, grid_y}, .block = {128}, .dynamic_shared_bytes = shared_bytes};
  send_event(LaunchCall{kernel, ++correlation, true});
  if (diagnose(kernel, shape, kGpu).broken_limit)
    return send_event(RefusedLaunch{.symbol = kernel, .shape = shape, .error = "cudaErrorInvalidValue"});
  const uint64_t start_ns = uint64_t{correlation} * 25'000;
  send_event(KernelRun{kernel, shape, 32, start_ns, start_ns + 10'000, correlation});
}

/// As under CUPTI: each launch is reported by its own thread, and the kernels' records by another.
void launch_from_two_threads(int64_t count) {
  const std::jthread records([count] {
    for (int64_t i = 0; i < count; ++i)
      send_event(KernelRun{.symbol = "kernel" + std::to_string(i % 50), .end_ns = 1000});
  });
  for (int64_t i = 0; i < count; ++i) send_event(LaunchCall{"kernel" + std::to_string(i % 50), 0, true});
}

/// Closes every descriptor, as a daemon does, and gives their numbers to sockets of its own. False if
/// anything but the program then writes to one.
bool reuses_descriptors_unharmed() {
  constexpr int kDescriptors = 256;
  closefrom(3);
  std::vector<int> ends(kDescriptors);
  for (int i = 0; i < kDescriptors; i += 2) socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, &ends[i]);
  send_event(MemoryEvent{MemoryEvent::Kind::allocate, 1, 1});
  char byte = 0;
  return std::all_of(ends.begin(), ends.end(),
                     [&](int end) { return read(end, &byte, 1) < 0 && errno == EAGAIN; });
}

/// Connects as the hooks of another build would.
void send_foreign_bytes() {
  GuestSocket socket;
  socket.connect(std::getenv(kSocketVariable));
  socket.send(std::string(100, 'x'));
  socket.close();
}

[[gnu::noinline]] void ask_for_too_much(Origins& origins) {
  origins.send(MemoryEvent{MemoryEvent::Kind::fail, 0, kGpu.memory_bytes});
  origins.send(RefusedLaunch{.symbol = "k", .error = "cudaErrorInvalidValue", .was_awaited = false});
  origins.send(DeviceFault{"cudaErrorIllegalAddress"});
}

int act(const std::vector<std::string>& script) {
  auto word = script.begin();
  const auto number = [&] { return std::stoll(*word++); };
  uint64_t address = 0;
  int code = 0;
  const std::map<std::string, std::function<void()>> verbs{
      {"launch",
       [&] {
         const std::string& kernel = *word++;
         const int64_t shared_bytes = number();
         launch(kernel, shared_bytes, number());
       }},
      {"threads", [&] { launch_from_two_threads(number()); }},
      {"allocate",
       [&] {
         send_event(MemoryEvent{MemoryEvent::Kind::allocate, ++address, number()});
       }},
      {"run-out",
       [&] {
         send_event(MemoryEvent{MemoryEvent::Kind::fail, 0, number()});
       }},
      {"push",
       [&] {
         send_event(RangeEvent{RangeEvent::Kind::push, 0, *word++});
       }},
      {"pop", [] { send_event(RangeEvent{RangeEvent::Kind::pop}); }},
      {"fault", [] { send_event(DeviceFault{"cudaErrorIllegalAddress"}); }},
      {"load", [&] { dlopen(word++->c_str(), RTLD_NOW | RTLD_GLOBAL); }},
      {"too-much",
       [] {
         Origins origins(nullptr);
         ask_for_too_much(origins);
       }},
      {"fork", [] { fork() == 0 ? start_cuda() : void(wait(nullptr)); }},
      {"reuse-descriptors", [&] { code = reuses_descriptors_unharmed() ? 0 : 9; }},
      {"foreign", send_foreign_bytes},
      {"kill", [] { std::raise(SIGKILL); }},
      {"exit", [&] { code = static_cast<int>(number()); }},
  };
  start_cuda();
  while (word != script.end()) verbs.at (*word++)();
  send_event(ProcessEnded{});
  return code;
}

}  // namespace
}  // namespace headroom

int main(int argc, char** argv) { return headroom::act({argv + 1, argv + argc}); }
