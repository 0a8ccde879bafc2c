#include "bench/cases/worker_protocol.hpp"

#include <cerrno>
#include <cstring>

#include <fmt/core.h>
#include <unistd.h>

#include "analysis/json/document.hpp"
#include "analysis/result/write.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {
namespace {

void send(std::string_view key, const std::string& json) {
  const std::string line = fmt::format("{{\"{}\":{}}}\n", key, json);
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

void send_context(const Context& context) { send("context", to_json_line(context)); }
void send_begin(const std::string& name) { send("begin", json_string(name)); }
void send_row(const Row& row) { send("row", to_json_line(row)); }

}  // namespace headroom
