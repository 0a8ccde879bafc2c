#include "bench/process/event_server.hpp"

#include <cerrno>
#include <cstring>

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "kernels/plan/errors.hpp"
#include "profiles/stream/sender.hpp"

namespace headroom {

EventServer::EventServer(const std::filesystem::path& socket, Recording& recording)
    : recording_(recording),
      listener_(std::in_place, ::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "open a socket"),
      chunk_(256 * kKiB, 0) {
  const sockaddr_un address = socket_address(socket);
  if (socket != address.sun_path)
    throw UnavailableError(
        fmt::format("{} is too long for a socket; set TMPDIR to a shorter path", socket.string()));
  if (bind(listener_->get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(listener_->get(), SOMAXCONN) != 0)
    throw UnavailableError(fmt::format("cannot listen on {}: {}", socket.string(), std::strerror(errno)));
}

EventServer::~EventServer() {
  for (const Client& client : clients_) recording_.end(client.socket.get());
}

bool EventServer::read_from(Client& client) {
  const int source = client.socket.get();
  const ssize_t count = read(source, chunk_.data(), chunk_.size());
  if (count < 0 && errno == EINTR) return true;
  try {
    const auto add = [&](const Stamp& stamp, const auto& event) { recording_.add(source, stamp, event); };
    if (count > 0) client.decoder.feed({chunk_.data(), static_cast<std::size_t>(count)}, add, add);
    if (count > 0) return true;
  } catch (const std::exception& error) {
    recording_.add_gap(fmt::format("a process was recorded only in part: {}", error.what()));
  }
  recording_.end(source);
  return false;
}

void EventServer::accept_client() {
  const int number = accept4(listener_->get(), nullptr, nullptr, SOCK_CLOEXEC);
  if (number >= 0) {
    clients_.emplace_back(number);
  } else if (errno != EINTR && errno != ECONNABORTED) {
    recording_.add_gap(fmt::format("later processes were not recorded: {}", std::strerror(errno)));
    listener_.reset();  // A process that waits to be accepted would block once its socket is full.
  }
}

bool EventServer::serve(Seconds patience) {
  std::vector<pollfd> watched;
  for (const Client& client : clients_) watched.push_back({.fd = client.socket.get(), .events = POLLIN});
  watched.push_back({.fd = listener_ ? listener_->get() : -1, .events = POLLIN});
  if (poll(watched.data(), watched.size(), static_cast<int>(1000 * patience.count())) <= 0) return false;

  auto state = watched.begin();
  clients_.remove_if([&](Client& client) { return (state++)->revents != 0 && !read_from(client); });
  if (watched.back().revents != 0) accept_client();
  return true;
}

}  // namespace headroom
