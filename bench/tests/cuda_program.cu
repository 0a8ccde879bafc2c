// A small CUDA program to record. It knows nothing of Headroom, and checks no error. Its arguments name what
// it does, in order; `loop N` also prints what a launch cost, for scripts/overhead.sh.

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <thread>

#include <nvtx3/nvToolsExt.h>
#include <sys/resource.h>
#if __has_include(<nvtx3/nvToolsExtPayload.h>)
#include <nvtx3/nvToolsExtPayload.h>
#endif

__global__ void store(int* output) {
  if (output != nullptr) *output = 1;
}

namespace {

constexpr std::size_t kMiB = 1 << 20;

void launch(long count) {
  for (long i = 0; i < count; ++i) store<<<1, 32>>>(nullptr);
  cudaDeviceSynchronize();
}

void timed_loop(long count) {
  launch(1000);
  const auto start = std::chrono::steady_clock::now();
  launch(count);
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  std::printf("%.2f us a launch, %ld MiB of host memory\n", time.count() / static_cast<double>(count),
              usage.ru_maxrss / 1024);
}

/// Two kernels and 8 MiB, replayed three times.
void replay_graph() {
  cudaStream_t stream = nullptr;
  cudaStreamCreate(&stream);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  int* scratch = nullptr;
  cudaMallocAsync(&scratch, 8 * kMiB, stream);
  store<<<2, 32, 0, stream>>>(scratch);
  store<<<2, 32, 0, stream>>>(scratch);
  cudaFreeAsync(scratch, stream);
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&executable, graph);
  for (int replay = 0; replay < 3; ++replay) {
    nvtxRangePushA("replay");
    cudaGraphLaunch(executable, stream);
    nvtxRangePop();
  }
  cudaStreamSynchronize(stream);
}

void launch_from_threads() {
  const std::jthread other([] {
    nvtxRangePushA("other thread");
    launch(300);
    nvtxRangePop();
  });
  launch(200);
}

/// One range of each kind, and no CUDA.
void open_ranges() {
  nvtxRangePushA("pushed");
  nvtxRangeEnd(nvtxRangeStartW(L"started"));
  nvtxRangePop();
  const nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
  nvtxEventAttributes_t attributes{.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  attributes.message.registered = nvtxDomainRegisterStringA(domain, "registered");
  nvtxDomainRangePushEx(domain, &attributes);
  for (int i = 0; i < 1000; ++i) nvtxDomainRangePop(domain);  // More than were pushed, and a whole batch.
}

/// A range that is closed through the payload extension, as NCCL's are, and one that takes its name from a
/// payload. It returns false where the toolkit is too old for that extension.
bool open_payload_ranges() {
#ifdef NVTX_EXT_PAYLOAD_MODULEID
  const nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
  if (nvtxDomainIsEnabled(domain) != 1) std::abort();
  nvtxEventAttributes_t attributes{.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  nvtxDomainRangePushEx(domain, &attributes);
  nvtxRangePopPayload(domain, nullptr, 0);

  const struct {
    int rank;
    const char* name;
  } values{3, "all-reduce"};
  const nvtxPayloadSchemaEntry_t entries[] = {
      {.type = NVTX_PAYLOAD_ENTRY_TYPE_INT},
      {.flags = NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE | NVTX_PAYLOAD_ENTRY_FLAG_POINTER,
       .type = NVTX_PAYLOAD_ENTRY_TYPE_CSTRING}};
  const nvtxPayloadSchemaAttr_t schema{
      .fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES,
      .entries = entries,
      .numEntries = 2};
  const nvtxPayloadData_t payload{nvtxPayloadSchemaRegister(domain, &schema), sizeof values, &values};
  nvtxRangePushPayload(domain, &payload, 1);
  nvtxDomainRangePop(domain);
  for (int i = 0; i < 1000; ++i) nvtxRangeEnd(0);  // A whole batch, which sends the rest.
  return true;
#else
  return false;
#endif
}

}  // namespace

int main(int argc, char** argv) {
  void* memory = nullptr;
  for (int i = 1; i < argc; ++i) {
    const std::string_view verb = argv[i];
    if (verb == "loop" && i + 1 < argc) timed_loop(std::atol(argv[++i]));
    if (verb == "graph") replay_graph();
    if (verb == "threads") launch_from_threads();
    if (verb == "ranges") open_ranges();
    if (verb == "payloads" && !open_payload_ranges()) return 1;
    if (verb == "allocate") cudaMalloc(&memory, 32 * kMiB);
    if (verb == "run-out") cudaMalloc(&memory, kMiB * kMiB);
    if (verb == "refuse") store<<<1, 32, 64 * 1024>>>(nullptr);
    if (verb == "fault") store<<<1, 32>>>(reinterpret_cast<int*>(sizeof(int)));
    if (verb == "wait") cudaDeviceSynchronize();
    if (verb == "abort") std::abort();
  }
}
