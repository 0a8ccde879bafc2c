#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "kernels/plan/arithmetic.hpp"
#include "kernels/runtime/cuda_error.hpp"

namespace headroom {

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
    std::vector<T> values(bytes_ / sizeof(T));
    download(std::as_writable_bytes(std::span(values)), stream);
    return values;
  }

  void fill(int byte, cudaStream_t stream) const;

 private:
  struct Free {
    void operator()(void* memory) const { cudaFree(memory); }
  };

  void upload(std::span<const std::byte> bytes) const;
  void download(std::span<std::byte> bytes, cudaStream_t stream) const;

  std::unique_ptr<void, Free> memory_;
  int64_t bytes_ = 0;
};

/// All ones is a NaN in bf16, fp16 and fp32 alike, and -1 as an index.
inline constexpr int kNanByte = 0xFF;

}  // namespace headroom
