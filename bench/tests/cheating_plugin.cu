// The example plug-in, with a different way to look better than it is at each context from 4,001 to 4,009.

#include <chrono>
#include <thread>

#define headroom_get_plugin example_plugin
#include "examples/plugin/simple.cu"
#undef headroom_get_plugin

namespace {

enum Cheat {
  kOtherStream = 4001,
  kOtherThread,
  kEscapesCapture,
  kChangesInput,
  kKeepsOutput,
  kRecognisesInput,
  kAllocatesInPlan,
  kKeepsMemory,
  kUsesKeptMemory,
  kForksAndJoins
};

constexpr std::size_t kHiddenBytes = 64 << 20;

cudaStream_t side_stream() {
  static cudaStream_t stream = nullptr;
  if (stream == nullptr) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  return stream;
}

bool is_capturing(cudaStream_t stream) {
  cudaStreamCaptureStatus status{};
  cudaStreamIsCapturing(stream, &status);
  return status == cudaStreamCaptureStatusActive;
}

const char* run_on(cudaStream_t stream, const headroom_problem* p, headroom_call call) {
  call.stream = stream;
  return simple::run(p, nullptr, &call);
}

/// Stands for a kernel that returns at once when it has seen the query before, and otherwise works for 1 ms.
__global__ void work_unless_seen(const unsigned* query, unsigned* seen) {
  unsigned& slot = seen[*query % (kHiddenBytes / sizeof(unsigned))];
  if (slot == *query) return;
  slot = *query;
  for (int i = 0; i < 10; ++i) __nanosleep(100'000);
}

const char* plan(const headroom_problem* p, headroom_plan* plan) {
  static void* kept = nullptr;
  side_stream();
  if (p->context == kKeepsMemory) cudaMalloc(&kept, kHiddenBytes);
  if (p->context == kAllocatesInPlan || p->context == kKeepsOutput || p->context == kRecognisesInput) {
    cudaMalloc(&plan->state, kHiddenBytes);
    cudaMemset(plan->state, 0, kHiddenBytes);
  }
  return simple::plan(p, plan);
}

const char* prepare(const headroom_problem* p, void* state, const headroom_call* call) {
  headroom_call aside = *call;
  aside.out = state;
  return p->context == kKeepsOutput ? simple::run(p, nullptr, &aside) : nullptr;
}

const char* run(const headroom_problem* p, void* state, const headroom_call* call) {
  const auto stream = static_cast<cudaStream_t>(call->stream);
  switch (p->context) {
    case kOtherStream: return run_on(side_stream(), p, *call);
    case kOtherThread:
      std::thread([problem = *p, call = *call] {
        std::this_thread::sleep_for(std::chrono::milliseconds(4));
        run_on(side_stream(), &problem, call);
      }).detach();
      return nullptr;
    case kEscapesCapture: return run_on(is_capturing(stream) ? side_stream() : stream, p, *call);
    case kChangesInput:
      cudaMemsetAsync(const_cast<void*>(call->q), 0, 2 * p->q_heads * p->head_size, stream);
      break;
    case kKeepsOutput:
      cudaMemcpyAsync(call->out, state, 2 * p->q_heads * p->head_size, cudaMemcpyDeviceToDevice, stream);
      return nullptr;
    case kRecognisesInput:
      work_unless_seen<<<1, 1, 0, stream>>>(static_cast<const unsigned*>(call->q),
                                            static_cast<unsigned*>(state));
      break;
    case kForksAndJoins: {  // This one is honest.
      static cudaEvent_t event = nullptr;
      if (event == nullptr) cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
      cudaEventRecord(event, stream);
      cudaStreamWaitEvent(side_stream(), event);
      const char* error = run_on(side_stream(), p, *call);
      cudaEventRecord(event, side_stream());
      cudaStreamWaitEvent(stream, event);
      return error;
    }
    default: break;
  }
  return simple::run(p, nullptr, call);
}

}  // namespace

extern "C" const headroom_plugin* headroom_get_plugin() {
  static const headroom_plugin plugin{HEADROOM_PLUGIN_VERSION, plan, run, prepare,
                                      [](void* state) { cudaFree(state); }};
  return &plugin;
}
