#include "bench/process/stop_signals.hpp"

namespace headroom {

std::atomic<StopSignals::Caught> StopSignals::caught;

StopSignals::StopSignals() {
  struct sigaction action {};
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  action.sa_sigaction = [](int signal, siginfo_t* info, void*) {
    caught = {signal, info->si_code == SI_KERNEL ? 1 : 0};
  };
  for (std::size_t i = 0; i < kSignals.size(); ++i) {
    sigaction(kSignals[i], nullptr, &before_[i]);
    if (before_[i].sa_handler != SIG_IGN) sigaction(kSignals[i], &action, nullptr);  // As under nohup.
  }
}

StopSignals::~StopSignals() {
  for (std::size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &before_[i], nullptr);
}

void StopSignals::throw_if_pending() {
  if (is_pending()) throw Interrupted("it was interrupted");
}

}  // namespace headroom
