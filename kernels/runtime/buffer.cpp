#include "kernels/runtime/buffer.hpp"

#include "kernels/plan/text.hpp"

namespace headroom {

Buffer::Buffer(int64_t bytes) : bytes_(bytes) {
  if (bytes == 0) return;
  void* memory = nullptr;
  if (const cudaError_t code = cudaMalloc(&memory, bytes); code != cudaSuccess) {
    check(code, "allocating " + readable_bytes(bytes));
  }
  memory_.reset(memory);
}

void Buffer::fill(int byte, cudaStream_t stream) const {
  if (bytes_ > 0) check(cudaMemsetAsync(data(), byte, bytes_, stream), "filling a buffer");
}

void Buffer::upload(std::span<const std::byte> bytes) const {
  if (bytes.empty()) return;
  check(cudaMemcpy(data(), bytes.data(), bytes.size(), cudaMemcpyHostToDevice), "copying to the GPU");
  // A copy from pageable memory may still be under way when it returns.
  check(cudaStreamSynchronize(nullptr), "copying to the GPU");
}

void download_bytes(std::span<std::byte> target, const void* source, cudaStream_t stream) {
  if (target.empty()) return;
  check(cudaMemcpyAsync(target.data(), source, target.size(), cudaMemcpyDeviceToHost, stream),
        "copying from the GPU");
  check(cudaStreamSynchronize(stream), "running the kernels");
}

}  // namespace headroom
