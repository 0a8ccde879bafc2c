#pragma once

#include <string_view>

#include <sys/types.h>

namespace headroom {

/// A connection from inside someone else's program, which may close any descriptor and reuse its number. So
/// the number is used only while it still names the socket that was opened.
class GuestSocket {
 public:
  enum class Outcome { sent, peer_gone, taken_over };

  /// Stays closed if nobody listens at `path`.
  void connect(const char* path);
  Outcome send(std::string_view bytes);
  void close();

 private:
  [[nodiscard]] bool is_still_ours() const;

  int number_ = -1;
  dev_t device_ = 0;
  ino_t inode_ = 0;
};

}  // namespace headroom
