#include "bench/process/output_tail.hpp"

#include <algorithm>

#include <fcntl.h>
#include <unistd.h>

#include "analysis/text/names.hpp"
#include "kernels/plan/arithmetic.hpp"

namespace headroom {
namespace {

constexpr std::size_t kTailBytes = 400;
constexpr std::size_t kTailLines = 3;
/// The most that Linux gives a pipe by default. One read of this size empties it.
constexpr int kPipeBytes = kMiB;

}  // namespace

OutputTail::OutputTail() : writing_end_(open_pipe(reading_end_), "open a pipe"), chunk_(kPipeBytes, '\0') {
  fcntl(reading_end_->get(), F_SETFL, O_NONBLOCK);
  fcntl(reading_end_->get(), F_SETPIPE_SZ, kPipeBytes);
}

bool OutputTail::drain() {
  const ssize_t count = read(reading_end_->get(), chunk_.data(), chunk_.size());
  if (count <= 0) return false;
  tail_.append(chunk_, 0, count);
  if (tail_.size() > kTailBytes) tail_.erase(0, tail_.size() - kTailBytes);
  return true;
}

std::string OutputTail::last_lines() const {
  std::vector<std::string> lines = split(tail_, '\n');
  std::erase(lines, "");
  return joined(std::span(lines).last(std::min(lines.size(), kTailLines)), " | ");
}

}  // namespace headroom
