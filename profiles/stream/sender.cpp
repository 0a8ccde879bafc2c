#include "profiles/stream/sender.hpp"

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <mutex>
#include <utility>

#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include "profiles/stream/socket.hpp"
#include "profiles/stream/wire.hpp"

namespace headroom {
namespace {

constexpr std::size_t kCacheLineBytes = 64;

thread_local int32_t thread_id = 0;

Stamp stamp_now() {
  if (thread_id == 0) thread_id = gettid();
  const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  return {thread_id, static_cast<uint64_t>(now.count())};
}

/// How much may be waiting after this event. Launches and tensors are on the program's critical path, so they
/// leave the writing to the threads that bring kernels' records and that flush, unless they have fallen far
/// behind.
std::size_t patience_bytes(const Event& event) {
  if (std::holds_alternative<LaunchCall>(event)) return kMiB;
  return std::holds_alternative<KernelRun>(event) || std::holds_alternative<RangeEvent>(event) ? 32 * kKiB
                                                                                               : 0;
}

std::size_t patience_bytes(const Detail& detail) {
  if (std::holds_alternative<TensorEvent>(detail) || std::holds_alternative<StackFrame>(detail) ||
      std::holds_alternative<SlowCall>(detail) || std::holds_alternative<ModuleLoaded>(detail))
    return kMiB;
  const auto* failure = std::get_if<FailedCall>(&detail);
  return failure != nullptr && failure->is_probe ? 32 * kKiB : 0;
}

/// One thread can add to the next batch while another waits for the socket to take the last.
class Connection {
 public:
  Connection() { start_stream(); }

  void send(const auto& event) {
    if (append(stamp_now(), event) > patience_bytes(event)) send_waiting();
  }

  void send_waiting() {
    const std::lock_guard lock(socket_mutex_);
    if (!std::exchange(tried_, true)) connect();
    take_batch();
    if (socket_.send(leaving_) != GuestSocket::Outcome::taken_over) return;
    start_stream();
    append(stamp_now(), Reconnected{});
    connect();
    take_batch();
    socket_.send(leaving_);
  }

  /// Nothing is sent after this.
  void close() {
    const std::lock_guard lock(socket_mutex_);
    abandon();
  }
  /// The same without the lock, for a forked child.
  void abandon() {
    tried_ = true;
    socket_.close();
  }

 private:
  void start_stream() {
    const std::lock_guard lock(batch_mutex_);
    encoder_ = {};
    batch_.clear();
    encoder_.append(stamp_now(), ProcessStarted{getpid(), program_invocation_short_name}, batch_);
  }

  /// Returns the size of the batch.
  std::size_t append(const Stamp& stamp, const auto& event) {
    const std::lock_guard lock(batch_mutex_);
    encoder_.append(stamp, event, batch_);
    // Another core has read this buffer since it was last filled, and unlocking waits for the stores to it.
    for (const std::size_t ahead : {kCacheLineBytes, 2 * kCacheLineBytes})
      __builtin_prefetch(batch_.data() + std::min(batch_.size() + ahead, batch_.capacity()), 1);
    return batch_.size();
  }

  void take_batch() {
    leaving_.clear();
    const std::lock_guard lock(batch_mutex_);
    leaving_.swap(batch_);
  }

  void connect() {
    if (const char* path = std::getenv(kSocketVariable)) socket_.connect(path);
  }

  std::mutex batch_mutex_;
  EventEncoder encoder_;
  std::string batch_;

  std::mutex socket_mutex_;  ///< Taken first, so that batches leave in order.
  bool tried_ = false;
  GuestSocket socket_;
  std::string leaving_;
};

/// Never destroyed, since events can come after static destructors have run. A forked child abandons its
/// copy, which another thread may have left locked.
Connection*& connection() {
  static Connection* current = [] {
    pthread_atfork(nullptr, nullptr, [] {
      thread_id = 0;
      std::exchange(connection(), new Connection)->abandon();
    });
    return new Connection;
  }();
  return current;
}

/// An exception may leave half an event in the batch, so it ends the stream. The program's errno is kept.
void on_connection(const auto& action) noexcept {
  const int program_errno = errno;
  Connection* current = nullptr;
  try {
    current = connection();
    action(*current);
  } catch (...) {
    if (current != nullptr) current->close();
  }
  errno = program_errno;
}

}  // namespace

sockaddr_un socket_address(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  return address;
}

void send_event(const Event& event) noexcept {
  on_connection([&](Connection& current) { current.send(event); });
}

void send_event(const Detail& detail) noexcept {
  on_connection([&](Connection& current) { current.send(detail); });
}

void send_waiting_events() noexcept {
  on_connection([](Connection& current) { current.send_waiting(); });
}

}  // namespace headroom
