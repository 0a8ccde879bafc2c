// A CUDA program that makes the mistake, or takes the memory, that its argument names. Like many real
// programs it ignores what the calls return, so only a recording can tell that something went wrong.

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include <cuda.h>
#include <dlfcn.h>

__global__ void nothing() {}
__global__ void __launch_bounds__(64) narrow() {}
__global__ void slow() { __nanosleep(1'000'000); }
__global__ void write_to(int* address) { *address = 1; }

__global__ void deep_stack(int* result, int depth) {
  volatile int frame[2048];
  for (int i = 0; i < depth; ++i) frame[i] = i;
  if (result != nullptr) *result = frame[depth / 2];
}

namespace {

constexpr std::size_t kMiB = 1 << 20;

/// The driver is found at run time, so that this links on a machine without one.
template <typename Function>
Function* driver_function(const char* name) {
  return reinterpret_cast<Function*>(dlsym(dlopen("libcuda.so.1", RTLD_LAZY), name));
}
#define DRIVER(function) driver_function<decltype(function)>(#function)

struct OneNodeGraph {
  explicit OneNodeGraph(unsigned shared_bytes) {
    params.sharedMemBytes = shared_bytes;
    cudaGraphCreate(&graph, 0);
    cudaGraphAddKernelNode(&node, graph, nullptr, 0, &params);
  }

  cudaKernelNodeParams params{.func = reinterpret_cast<void*>(nothing), .gridDim = 1, .blockDim = 32};
  cudaGraph_t graph = nullptr;
  cudaGraphNode_t node = nullptr;
};

void update_graph_past_the_grid_limit() {
  OneNodeGraph built(0);
  cudaGraphExec_t executable = nullptr;
  cudaGraphInstantiate(&executable, built.graph);
  built.params.gridDim.z = 65'536;
  cudaGraphExecKernelNodeSetParams(executable, built.node, &built.params);
}

void launch_with(const cudaLaunchAttribute& attribute, unsigned blocks) {
  cudaLaunchAttribute attributes[] = {attribute};
  const cudaLaunchConfig_t config{.gridDim = blocks, .blockDim = 1024, .attrs = attributes, .numAttrs = 1};
  cudaLaunchKernelEx(&config, nothing);
}

void encode_unaligned_tensor_map() {
  void* tensor = nullptr;
  cudaMalloc(&tensor, kMiB);
  const cuuint64_t extents[] = {100, 8};
  const cuuint64_t strides[] = {200};
  const cuuint32_t box[] = {64, 8};
  const cuuint32_t steps[] = {1, 1};
  CUtensorMap map;
  DRIVER(cuTensorMapEncodeTiled)
  (&map, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 2, tensor, extents, strides, box, steps, {}, {}, {}, {});
}

void fault() { write_to<<<1, 1>>>(nullptr); }

void* allocate(std::size_t bytes) {
  void* memory = nullptr;
  cudaMalloc(&memory, bytes);
  return memory;
}

/// 64 MiB, whose handle is released while it is still mapped, then 32 MiB beside it and 16 MiB once it has
/// gone.
void map_virtual_memory() {
  const CUmemAllocationProp where{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                  .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  CUdeviceptr address = 0;
  CUmemGenericAllocationHandle handle = 0;
  DRIVER(cuMemAddressReserve)(&address, 1024 * kMiB, 0, 0, 0);
  DRIVER(cuMemCreate)(&handle, 64 * kMiB, &where, 0);
  DRIVER(cuMemMap)(address, 64 * kMiB, 0, handle, 0);
  DRIVER(cuMemRelease)(handle);
  allocate(32 * kMiB);
  DRIVER(cuMemUnmap)(address, 64 * kMiB);
  allocate(16 * kMiB);
}

void free_into_a_pool_that_keeps_it() {
  cudaMemPool_t pool = nullptr;
  std::uint64_t everything = UINT64_MAX;
  cudaDeviceGetDefaultMemPool(&pool, 0);
  cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &everything);
  void* memory = nullptr;
  cudaMallocAsync(&memory, 512 * kMiB, nullptr);
  cudaFreeAsync(memory, nullptr);
  cudaDeviceSynchronize();
  allocate(512 * kMiB);
}

template <typename Work>
cudaGraph_t capture(Work work) {
  cudaGraph_t graph = nullptr;
  cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal);
  work();
  cudaStreamEndCapture(cudaStreamPerThread, &graph);
  return graph;
}

void keep_many_graphs() {
  const cudaGraph_t graph = capture([] {
    for (int i = 0; i < 2000; ++i) nothing<<<1, 1, 0, cudaStreamPerThread>>>();
  });
  for (int i = 0; i < 40; ++i) {
    cudaGraphExec_t executable = nullptr;
    cudaGraphInstantiate(&executable, graph);
    cudaGraphLaunch(executable, cudaStreamPerThread);
  }
  cudaDeviceSynchronize();
}

void load_a_large_module() {
  CUmodule module = nullptr;
  DRIVER(cuModuleLoadData)
  (&module, ".version 7.0\n.target sm_80\n.address_size 64\n.visible .global .b8 table[134217728];");
  CUdeviceptr address = 0;  // A module may load its data only when that is asked for.
  driver_function<decltype(cuModuleGetGlobal)>("cuModuleGetGlobal_v2")(&address, nullptr, module, "table");
  nothing<<<1, 1>>>();
  cudaDeviceSynchronize();
}

const std::map<std::string, std::function<void()>> kMistakes{
    {"launch", [] { nothing<<<2, 32>>>(); }},
    {"probe",
     [] {
       cudaFuncAttributes attributes;
       cudaFuncGetAttributes(&attributes, nothing);
     }},
    {"node", [] { OneNodeGraph(0); }},
    {"node-shared", [] { OneNodeGraph(50'000); }},
    {"node-update", update_graph_past_the_grid_limit},
    {"bounds", [] { narrow<<<1, 96>>>(); }},
    {"cooperative",
     [] { launch_with({.id = cudaLaunchAttributeCooperative, .val = {.cooperative = 1}}, 5000); }},
    {"cluster",
     [] {
       launch_with({.id = cudaLaunchAttributeClusterDimension, .val = {.clusterDim = {12, 1, 1}}}, 12);
     }},
    {"tensor-map", encode_unaligned_tensor_map},
    {"fault-seen-by-query",
     [] {
       for (fault(); cudaStreamQuery(nullptr) == cudaErrorNotReady;) continue;
     }},
    {"fault-seen-by-copy",
     [] {
       int host = 0;
       void* device = allocate(4);
       fault();
       cudaMemcpy(&host, device, 4, cudaMemcpyDefault);
     }},
    {"allocate-in-capture",
     [] {
       capture([] { allocate(kMiB); });
       std::exit(1);
     }},
    {"reset",
     [] {
       allocate(300 * kMiB);
       allocate(300 * kMiB);
       cudaDeviceReset();
       allocate(2 * kMiB);
       allocate(500 * kMiB);
     }},
    {"array",
     [] {
       cudaArray_t array = nullptr;
       const auto texel = cudaCreateChannelDesc<float4>();
       cudaMallocArray(&array, &texel, 2048, 1024);
     }},
    {"virtual", map_virtual_memory},
    {"stack", [] { deep_stack<<<1, 1>>>(nullptr, 2048); }},
    {"pool", free_into_a_pool_that_keeps_it},
    {"graphs", keep_many_graphs},
    {"module", load_a_large_module},
    {"poll",
     [] {
       for (slow<<<1, 1>>>(); cudaStreamQuery(nullptr) == cudaErrorNotReady;) continue;
     }},
};

}  // namespace

int main(int argc, char** argv) {
  cudaSetDevice(0);
  for (int i = 1; i < argc; ++i) kMistakes.at(argv[i])();
}
