// The example plug-in, with a different fault at each context from 101 to 107.

#include <cstdlib>

#include <unistd.h>

#define headroom_get_plugin example_plugin
#include "examples/plugin/simple.cu"
#undef headroom_get_plugin

namespace {

__global__ void poke(char* byte) { *byte = 0x3F; }

const char* run_badly(const headroom_problem* p, void* state, const headroom_call* call) {
  if (const char* error = simple::run(p, state, call)) return error;
  const auto stream = static_cast<cudaStream_t>(call->stream);
  headroom_plan plan{};
  simple::plan(p, &plan);
  switch (p->context) {
    case 101: poke<<<1, 1, 0, stream>>>(static_cast<char*>(call->workspace) + plan.workspace_bytes); break;
    case 102: cudaMemsetAsync(call->out, 0x41, 2, stream); break;
    case 103: cudaMemsetAsync(call->out, 0xFF, 2, stream); break;
    case 104: poke<<<1, 1, 0, stream>>>(nullptr); break;
    case 105: sleep(600); break;
    case 106: std::abort();
    case 107: poke<<<1, 1, 65'536, stream>>>(nullptr); break;
    default: break;
  }
  cudaGetLastError();
  return nullptr;
}

}  // namespace

extern "C" const headroom_plugin* headroom_get_plugin() {
  const char* version = std::getenv("FAULTY_PLUGIN_VERSION");
  const char* features = std::getenv("FAULTY_PLUGIN_FEATURES");
  static const headroom_plugin plugin{version != nullptr ? std::atoi(version) : HEADROOM_PLUGIN_VERSION,
                                      simple::plan,
                                      run_badly,
                                      nullptr,
                                      nullptr,
                                      features != nullptr ? std::strtoull(features, nullptr, 10) : 0};
  return &plugin;
}
