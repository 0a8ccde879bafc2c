// The driver loads the library named in CUDA_INJECTION64_PATH as it starts, and calls InitializeInjection.

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <mutex>
#include <thread>

#include <unistd.h>

#include "profiles/cupti/driver_queries.hpp"
#include "profiles/cupti/hooks.hpp"
#include "profiles/inject/origins.hpp"
#include "profiles/stream/sender.hpp"

namespace headroom {
namespace {

/// The most that a killed process loses of its kernels' records. CUPTI alone hands over only full buffers.
constexpr std::chrono::milliseconds kFlushPeriod{100};

/// The hooks, from CUDA's start to the process's end. It is never destroyed.
class Injection final : private CudaObserver {
 public:
  Injection() : hooks_(*this) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);  // The program's signals must go to the program's threads.
    flusher_ = std::thread([this] { flush_until_exit(); });
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  void finish() {
    if (getpid() != process_) return;  // A forked child inherits the exit handler, and would hang in a flush.
    {
      const std::lock_guard lock(mutex_);
      exiting_ = true;
    }
    wake_.notify_one();
    flusher_.join();
    CuptiHooks::flush();
    send_event(ProcessEnded{});
  }

 private:
  void on_event(const Event& event) override {
    if (std::holds_alternative<LaunchCall>(event) && !launched_) launched_ = true;
    origins_.send(event);
  }
  void on_detail(const Detail& detail) override { origins_.send(detail); }

  void flush_until_exit() {
    std::unique_lock lock(mutex_);
    while (!wake_.wait_for(lock, kFlushPeriod, [this] { return exiting_; })) {
      if (launched_) CuptiHooks::flush_finished();
      send_waiting_events();
    }
  }

  pid_t process_ = getpid();
  std::atomic<bool> launched_ = false;
  std::mutex mutex_;
  std::condition_variable wake_;
  bool exiting_ = false;
  std::thread flusher_;
  Origins& origins_ = *new Origins(query_free_bytes);  // PyTorch uses it even if the hooks fail to start.
  CuptiHooks hooks_;
};

void start() {
  static Injection* injection = nullptr;
  try {
    injection = new Injection;
    std::atexit([] { injection->finish(); });
    send_event(CudaStarted{.name = CuptiHooks::version()});
  } catch (const std::exception& error) {
    send_event(CudaStarted{.error = error.what()});
  }
}

}  // namespace
}  // namespace headroom

/// Always succeeds: a program that cannot be recorded must still run.
extern "C" int InitializeInjection() {
  static std::atomic_flag started;
  if (!started.test_and_set()) headroom::start();
  return 1;
}
