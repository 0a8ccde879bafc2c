#include "bench/cases/worker_protocol.hpp"

#include <cerrno>
#include <cstring>

#include <fmt/core.h>
#include <unistd.h>

#include "analysis/result/write.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {
namespace {

void send(std::string_view key, const Json& value) {
  const std::string line = Json{{key, value}}.text() + '\n';
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t written = write(kWorkerDescriptor, rest.data(), rest.size());
    if (written >= 0) {
      rest.remove_prefix(written);
    } else if (errno != EINTR) {
      throw UnavailableError(fmt::format("cannot reach `headroom run`: {}", std::strerror(errno)));
    }
  }
}

}  // namespace

void send_context(const Context& context) { send("context", context); }
void send_begin(const std::string& name) { send("begin", name); }
void send_row(const Row& row) { send("row", row); }

}  // namespace headroom
