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

thread_local int32_t thread_id = 0;

Stamp stamp_now() {
  if (thread_id == 0) thread_id = gettid();
  const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  return {thread_id, static_cast<uint64_t>(now.count())};
}

/// How much may be waiting after this event. A launch is on the program's critical path, so it leaves the
/// writing to the threads that bring kernels' records and that flush, unless they have fallen far behind.
std::size_t patience_bytes(const Event& event) {
  if (std::holds_alternative<LaunchCall>(event)) return kMiB;
  return std::holds_alternative<KernelRun>(event) || std::holds_alternative<RangeEvent>(event) ? 32 * kKiB
                                                                                               : 0;
}

/// One thread can add to the next batch while another waits for the socket to take the last.
class Connection {
 public:
  Connection() {
    encoder_.append(stamp_now(), ProcessStarted{getpid(), program_invocation_short_name}, batch_);
  }

  void send(const Event& event) {
    if (append(stamp_now(), event) > patience_bytes(event)) send_waiting();
  }

  void send_waiting() {
    const std::lock_guard lock(socket_mutex_);
    if (!std::exchange(tried_, true)) open();
    take_batch();
    for (std::string_view rest = leaving_; !rest.empty() && socket_ >= 0;) {
      const ssize_t sent = ::send(socket_, rest.data(), rest.size(), MSG_NOSIGNAL);
      if (sent >= 0) {
        rest.remove_prefix(sent);
      } else if (errno != EINTR) {
        socket_ = -1;  // Not closed: if the program did that for us, the number may be its own by now.
      }
    }
  }

  void close() {
    if (socket_ >= 0) ::close(std::exchange(socket_, -1));
  }

 private:
  /// Returns the size of the batch.
  std::size_t append(const Stamp& stamp, const Event& event) {
    const std::lock_guard lock(batch_mutex_);
    encoder_.append(stamp, event, batch_);
    return batch_.size();
  }

  void take_batch() {
    leaving_.clear();
    const std::lock_guard lock(batch_mutex_);
    leaving_.swap(batch_);
  }

  void open() {
    const char* path = std::getenv(kSocketVariable);
    if (path == nullptr) return;
    const sockaddr_un address = socket_address(path);
    socket_ = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    while (connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
      if (errno != EINTR) return close();
    }
  }

  std::mutex batch_mutex_;
  EventEncoder encoder_;
  std::string batch_;

  std::mutex socket_mutex_;  ///< Taken first, so that batches leave in order.
  bool tried_ = false;
  int socket_ = -1;
  std::string leaving_;
};

/// Never destroyed, since events can come after static destructors have run. A forked child abandons its
/// copy, which another thread may have left locked.
Connection*& connection() {
  static Connection* current = [] {
    pthread_atfork(nullptr, nullptr, [] {
      thread_id = 0;
      std::exchange(connection(), new Connection)->close();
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
