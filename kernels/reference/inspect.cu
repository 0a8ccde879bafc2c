#include "kernels/device/element.cuh"
#include "kernels/plan/skip_counts.hpp"
#include "kernels/reference/grid_stride.cuh"
#include "kernels/reference/inspect.hpp"
#include "kernels/reference/mix_bits.cuh"

namespace headroom {
namespace {

__global__ void gather_rows(const uint16_t* tensor, DType dtype, int64_t row_elements, const int64_t* rows,
                            int64_t elements, float* gathered) {
  for (int64_t i = thread_in_grid(); i < elements; i += threads_in_grid()) {
    gathered[i] = to_float(dtype, tensor[rows[i / row_elements] * row_elements + i % row_elements]);
  }
}

struct NotFinite {
  DType dtype;
  __device__ bool operator()(uint16_t bits) const { return !isfinite(to_float(dtype, bits)); }
};

struct Written {
  __device__ bool operator()(uint32_t word) const { return word != 0xFFFF'FFFF; }
};

template <typename Word, typename Predicate>
__global__ void count_words(const Word* words, int64_t size, Predicate predicate, unsigned long long* total) {
  unsigned long long count = 0;
  for (int64_t i = thread_in_grid(); i < size; i += threads_in_grid()) count += predicate(words[i]);
  if (count > 0) atomicAdd(total, count);
}

__global__ void add_to_digest(const uint32_t* words, int64_t size, uint64_t salt,
                              unsigned long long* digest) {
  unsigned long long sum = 0;
  for (int64_t i = thread_in_grid(); i < size; i += threads_in_grid())
    sum += (mix_bits(salt + i) | 1) * words[i];
  if (sum != 0) atomicAdd(digest, sum);
}

template <typename Word, typename Predicate>
int64_t count_if(const void* words, int64_t size, Predicate predicate, cudaStream_t stream) {
  const Buffer total(sizeof(unsigned long long));
  total.fill(0, stream);
  launch_strided("scanning a buffer", stream, count_words<Word, Predicate>, static_cast<const Word*>(words),
                 size, predicate, total.data<unsigned long long>());
  return total.download<int64_t>(stream).front();
}

}  // namespace

std::vector<float> read_rows(const void* tensor, DType dtype, int64_t row_elements,
                             const std::vector<int64_t>& rows, cudaStream_t stream) {
  const int64_t elements = std::ssize(rows) * row_elements;
  const Buffer row_numbers = Buffer::from(rows);
  const Buffer gathered(elements * sizeof(float));
  launch_strided("reading rows", stream, gather_rows, static_cast<const uint16_t*>(tensor), dtype,
                 row_elements, row_numbers.data<int64_t>(), elements, gathered.data<float>());
  return gathered.download<float>(stream);
}

int64_t count_not_finite(const void* tensor, DType dtype, int64_t elements, cudaStream_t stream) {
  return count_if<uint16_t>(tensor, elements, NotFinite{dtype}, stream);
}

int64_t count_written_bytes(const void* memory, int64_t bytes, cudaStream_t stream) {
  return 4 * count_if<uint32_t>(memory, bytes / 4, Written{}, stream);
}

uint64_t digest_of(const std::vector<const Buffer*>& buffers, cudaStream_t stream) {
  const Buffer digest(sizeof(unsigned long long));
  digest.fill(0, stream);
  uint64_t words_before = 0;
  for (const Buffer* buffer : buffers) {
    const int64_t words = buffer->bytes() / 4;
    if (words == 0) continue;
    launch_strided("taking a digest of the inputs", stream, add_to_digest, buffer->data<uint32_t>(), words,
                   words_before, digest.data<unsigned long long>());
    words_before += words;
  }
  return digest.download<uint64_t>(stream).front();
}

double skipped_share(const Workspace& workspace, cudaStream_t stream) {
  const SkipCounts counts = download_from(workspace.region<SkipCounts>(kSkipCountsRegion), 1, stream).front();
  return static_cast<double>(counts.skipped) / static_cast<double>(counts.tiles);
}

}  // namespace headroom
