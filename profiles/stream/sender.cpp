#include "profiles/stream/sender.hpp"

#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <mutex>
#include <utility>

#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include "profiles/stream/wire.hpp"

namespace headroom {
namespace {

constexpr std::size_t kBatchBytes = 32 * kKiB;

thread_local int32_t thread_id = 0;

Stamp stamp_now() {
  if (thread_id == 0) thread_id = gettid();
  const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  return {thread_id, static_cast<uint64_t>(now.count())};
}

bool can_wait(const Event& event) {
  return std::holds_alternative<LaunchCall>(event) || std::holds_alternative<KernelRun>(event) ||
         std::holds_alternative<RangeEvent>(event);
}

class Connection {
 public:
  void send(const Event& event) {
    const Stamp stamp = stamp_now();
    const std::lock_guard lock(mutex_);
    if (!std::exchange(tried_, true)) open(stamp);
    if (socket_ < 0) return;
    encoder_.append(stamp, event, batch_);
    if (!can_wait(event) || batch_.size() >= kBatchBytes) write_batch();
  }

  void send_waiting() {
    const std::lock_guard lock(mutex_);
    write_batch();
  }

  void close() {
    if (socket_ >= 0) ::close(std::exchange(socket_, -1));
  }

 private:
  void open(const Stamp& stamp) {
    const char* path = std::getenv(kSocketVariable);
    if (path == nullptr) return;
    const sockaddr_un address = socket_address(path);
    socket_ = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    while (connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
      if (errno != EINTR) return close();
    }
    encoder_.append(stamp, ProcessStarted{getpid(), program_invocation_short_name}, batch_);
  }

  void write_batch() {
    for (std::string_view rest = batch_; !rest.empty() && socket_ >= 0;) {
      const ssize_t sent = ::send(socket_, rest.data(), rest.size(), MSG_NOSIGNAL);
      if (sent >= 0) {
        rest.remove_prefix(sent);
      } else if (errno != EINTR) {
        socket_ = -1;  // Not closed: if the program did that for us, the number may be its own by now.
      }
    }
    batch_.clear();
  }

  std::mutex mutex_;
  bool tried_ = false;
  int socket_ = -1;
  EventEncoder encoder_;
  std::string batch_;
};

/// Never destroyed, since events can come after static destructors have run. A forked child abandons its
/// copy, which another thread may have left locked.
Connection*& connection() {
  static Connection* current = [] {
    pthread_atfork(nullptr, nullptr, [] {
      std::exchange(connection(), new Connection)->close();
      thread_id = 0;
    });
    return new Connection;
  }();
  return current;
}

}  // namespace

sockaddr_un socket_address(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  return address;
}

void send_event(const Event& event) { connection()->send(event); }

void send_waiting_events() { connection()->send_waiting(); }

}  // namespace headroom
