#pragma once

#include <list>

#include "analysis/record/recording.hpp"
#include "bench/process/child_process.hpp"
#include "profiles/stream/wire.hpp"

namespace headroom {

/// A socket to which each process of a command sends its events. They are given to a recording.
///
/// An error here must not end the command. It becomes a gap in the recording, and the process runs on
/// unrecorded.
class EventServer {
 public:
  /// Throws UnavailableError.
  EventServer(const std::filesystem::path& socket, Recording& recording);
  EventServer(const EventServer&) = delete;
  EventServer& operator=(const EventServer&) = delete;
  /// Ends the record of any process that is still connected.
  ~EventServer();

  /// Takes what has arrived, or what does within `patience`. False if nothing did.
  bool serve(Seconds patience);
  [[nodiscard]] bool has_clients() const { return !clients_.empty(); }

 private:
  struct Client {
    explicit Client(int number) : socket(number, "accept a recorded process") {}
    Descriptor socket;
    EventDecoder decoder;
  };

  /// False once it has hung up.
  bool read_from(Client& client);
  void accept_client();

  Recording& recording_;
  std::optional<Descriptor> listener_;
  std::list<Client> clients_;
  std::string chunk_;
};

}  // namespace headroom
