#pragma once

#include <array>
#include <atomic>
#include <csignal>

#include "kernels/plan/errors.hpp"

namespace headroom {

/// Somebody asked us to stop. Whoever can make use of unfinished work catches it.
class Interrupted : public UnavailableError {
 public:
  using UnavailableError::UnavailableError;
};

/// While one lives, the signals that ask a program to end are noted and do not stop us. They may be nested.
class StopSignals {
 public:
  struct Caught {
    int signal = 0;
    int from_terminal = 0;  ///< Then the whole foreground job has had it.
  };

  StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals();

  /// The latest signal, which is then forgotten. It is 0 if there was none.
  static Caught take() { return caught.exchange({}); }

  static bool is_pending() { return caught.load().signal != 0; }
  /// Throws Interrupted if a signal was noted. It stays noted, so that all further work stops too.
  static void throw_if_pending();

 private:
  static constexpr std::array kSignals{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
  static std::atomic<Caught> caught;
  std::array<struct sigaction, kSignals.size()> before_{};
};

}  // namespace headroom
