#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "kernels/plan/arithmetic.hpp"
#include "kernels/runtime/cuda_error.hpp"

namespace headroom {

void download_bytes(std::span<std::byte> target, const void* source, cudaStream_t stream);

/// `count` values of device memory, once the work on `stream` is done.
template <typename T>
std::vector<T> download_from(const T* source, int64_t count, cudaStream_t stream) {
  std::vector<T> values(count);
  download_bytes(std::as_writable_bytes(std::span(values)), source, stream);
  return values;
}

/// Owns device memory. An empty buffer's data is null.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(int64_t bytes);

  /// A copy of `values`, complete on return.
  template <typename T>
  static Buffer from(const std::vector<T>& values) {
    Buffer buffer(std::ssize(values) * int64_t{sizeof(T)});
    buffer.upload(std::as_bytes(std::span(values)));
    return buffer;
  }

  template <typename T = std::byte>
  [[nodiscard]] T* data() const {
    return static_cast<T*>(memory_.get());
  }
  [[nodiscard]] int64_t bytes() const { return bytes_; }

  /// The contents, once the work on `stream` is done.
  template <typename T>
  [[nodiscard]] std::vector<T> download(cudaStream_t stream) const {
    return download_from(data<T>(), bytes_ / int64_t{sizeof(T)}, stream);
  }

  void fill(int byte, cudaStream_t stream) const;

 private:
  struct Free {
    void operator()(void* memory) const { cudaFree(memory); }
  };

  void upload(std::span<const std::byte> bytes) const;

  std::unique_ptr<void, Free> memory_;
  int64_t bytes_ = 0;
};

/// All ones is a NaN in bf16, fp16 and fp32 alike, and -1 as an index.
inline constexpr int kNanByte = 0xFF;

}  // namespace headroom
