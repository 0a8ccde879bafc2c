#pragma once

// A recorded process keeps nothing: it sends its events to `headroom` over a Unix socket. What has been sent
// outlives an abort or a SIGKILL, and the process's memory does not grow with its launches.

#include <string>

#include <sys/un.h>

#include "profiles/events.hpp"

namespace headroom {

/// The environment variable that holds the socket's path.
inline constexpr const char* kSocketVariable = "HEADROOM_RECORD_SOCKET";

/// `path` must be shorter than `sun_path`.
sockaddr_un socket_address(const std::string& path);

/// Failures and the driver's memory events have left the process when this returns; launches, tensors and
/// ranges go in batches. Any thread may call it. A forked child gets a connection of its own. With nobody
/// listening it does nothing. It never throws: if an event cannot be sent, the stream ends there and the
/// recording is incomplete.
void send_event(const Event& event) noexcept;
void send_event(const Detail& detail) noexcept;

/// Sends the batch that is waiting.
void send_waiting_events() noexcept;

}  // namespace headroom
