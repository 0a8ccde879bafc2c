#include "profiles/stream/socket.hpp"

#include <cerrno>

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "profiles/stream/sender.hpp"

namespace headroom {
namespace {

/// Away from the low numbers that a program expects to get next, or that it closed and still writes to.
constexpr int kLowestNumber = 200;

}  // namespace

void GuestSocket::connect(const char* path) {
  const int first = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  number_ = fcntl(first, F_DUPFD_CLOEXEC, kLowestNumber);
  number_ < 0 ? void(number_ = first) : void(::close(first));
  struct stat status {};
  fstat(number_, &status);
  device_ = status.st_dev;
  inode_ = status.st_ino;

  const sockaddr_un address = socket_address(path);
  while (::connect(number_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    if (errno != EINTR) return close();
  }
}

bool GuestSocket::is_still_ours() const {
  struct stat status {};
  return fstat(number_, &status) == 0 && status.st_dev == device_ && status.st_ino == inode_;
}

GuestSocket::Outcome GuestSocket::send(std::string_view bytes) {
  while (number_ >= 0 && !bytes.empty()) {
    if (!is_still_ours()) {
      number_ = -1;
      return Outcome::taken_over;
    }
    const ssize_t sent = ::send(number_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent >= 0) bytes.remove_prefix(sent);
    if (sent < 0 && errno != EINTR) close();
  }
  return number_ >= 0 ? Outcome::sent : Outcome::peer_gone;
}

void GuestSocket::close() {
  if (is_still_ours()) ::close(number_);
  number_ = -1;
}

}  // namespace headroom
