#include "bench/process/recorded_run.hpp"

#include <cstring>

#include <fmt/core.h>
#include <unistd.h>

#include "analysis/text/names.hpp"
#include "analysis/text/quantity.hpp"
#include "bench/process/event_server.hpp"
#include "bench/process/output_tail.hpp"
#include "bench/process/process_tree.hpp"
#include "bench/process/stop_signals.hpp"
#include "kernels/plan/errors.hpp"
#include "profiles/other_tools.hpp"
#include "profiles/stream/sender.hpp"

namespace headroom {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

constexpr Seconds kPollPeriod{0.01};
constexpr Seconds kStragglerPatience{2};  ///< For processes that outlive the command.

/// A new folder that only this user can enter, removed with its owner.
class PrivateFolder {
 public:
  PrivateFolder() {
    std::error_code absent;
    const fs::path parent = fs::temp_directory_path(absent);
    if (absent) throw UnavailableError("there is no folder for temporary files; set TMPDIR to one");
    std::string name = fs::absolute(parent / "headroom-XXXXXX");
    if (mkdtemp(name.data()) == nullptr)
      throw UnavailableError(fmt::format("cannot create {}: {}", name, std::strerror(errno)));
    path_ = name;
  }
  PrivateFolder(const PrivateFolder&) = delete;
  PrivateFolder& operator=(const PrivateFolder&) = delete;
  ~PrivateFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  [[nodiscard]] fs::path operator/(const char* name) const { return path_ / name; }

 private:
  fs::path path_;
};

/// The environment that makes a command's processes send their events to the socket in `folder`.
std::map<std::string, std::string> environment_for(const RecordSettings& settings,
                                                   const PrivateFolder& folder) {
  std::map<std::string, std::string> environment;
  if (const fs::path library = injection_library(); fs::exists(library)) {
    environment = {{"CUDA_INJECTION64_PATH", library},
                   {"NVTX_INJECTION64_PATH", library},
                   {kSocketVariable, folder / "socket"}};
  }
  if (settings.no_torch_cache || settings.no_cache) environment["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1";
  if (settings.no_cache) environment["XLA_PYTHON_CLIENT_ALLOCATOR"] = "platform";
  return environment;
}

/// A running command and everything that it starts.
class Program {
 public:
  /// Throws InputError if it cannot be started.
  Program(const std::vector<std::string>& command, const RecordSettings& settings,
          const PrivateFolder& folder)
      : settings_(settings) {
    ChildStreams streams{.shares_ours = !settings.is_trial,
                         .own_group = settings.is_trial,
                         .environment = environment_for(settings, folder)};
    if (settings.is_trial)
      streams.descriptors = {{STDOUT_FILENO, output_.writing_end()}, {STDERR_FILENO, errors_.writing_end()}};
    try {
      child_.emplace(command, streams);
    } catch (const UnavailableError& error) {
      throw InputError(error.what());
    }
  }

  /// Serves it until it ends or runs out of time. Throws Interrupted if a trial is stopped by a signal.
  Ending run(EventServer& server) {
    const bool in_time = serve(server);
    const ExitStatus status = child_->kill();
    // A command that ends by itself may mean to leave a server running, but a trial may leave nothing.
    if (!in_time || settings_.is_trial) tree_.kill();
    if (settings_.is_trial) StopSignals::throw_if_pending();
    serve_stragglers(server);
    if (was_told_to_stop_) tree_.kill();
    if (in_time && status.succeeded()) return {};

    Ending ending{status.signal != 0 ? Status::crashed : Status::failed, "the command " + status.describe()};
    if (!in_time) {
      ending = {Status::timed_out,
                fmt::format("the command was still running after {}; --timeout allows longer",
                            readable_seconds(settings_.timeout->count()))};
    }
    drain_output();
    const std::string words = errors_.last_lines().empty() ? output_.last_lines() : errors_.last_lines();
    if (!words.empty()) ending.message += ": " + words;
    return ending;
  }

 private:
  /// False if it ran out of time.
  bool serve(EventServer& server) {
    const auto start = Clock::now();
    while (child_->is_running() && !(settings_.is_trial && StopSignals::is_pending())) {
      if (settings_.timeout && Clock::now() - start > *settings_.timeout) return false;
      server.serve(drain_output() ? Seconds(0) : kPollPeriod);
      ProcessTree::reap_orphans(child_->id());
      if (!settings_.is_trial) pass_on_signal();
    }
    return true;
  }

  void pass_on_signal() {
    const auto [signal, from_terminal] = StopSignals::take();
    if (signal == 0 || from_terminal != 0) return;
    child_->send(signal);
    was_told_to_stop_ = true;
  }

  static void serve_stragglers(EventServer& server) {
    const auto deadline = Clock::now() + kStragglerPatience;
    while (server.serve(server.has_clients() ? kPollPeriod : Seconds(0)) || server.has_clients()) {
      if (Clock::now() > deadline) break;
    }
  }

  bool drain_output() {
    if (!settings_.is_trial) return false;
    const bool had_output = output_.drain();
    return errors_.drain() || had_output;
  }

  const RecordSettings& settings_;
  OutputTail output_;  ///< Only a trial writes to these two.
  OutputTail errors_;
  ProcessTree tree_;
  std::optional<ChildProcess> child_;
  bool was_told_to_stop_ = false;
};

}  // namespace

fs::path injection_library() {
  return fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib/libheadroom-inject.so";
}

Ending record(const std::vector<std::string>& command, const RecordSettings& settings, Recording& recording) {
  if (const auto tool = other_tool())
    throw UnavailableError(fmt::format("cannot record under {}, which holds CUPTI", *tool));
  const StopSignals signals;  // No signal may end us while the folder exists.
  const PrivateFolder folder;
  EventServer server(folder / "socket", recording);
  Ending ending = Program(command, settings, folder).run(server);
  if (!settings.is_trial)
    StopSignals::take();  // One that came as the command ended has nothing left to stop.
  return ending;
}

std::string why_unrecorded(const Recording& recording) {
  if (recording.started_cuda() || !recording.gaps().empty()) return joined(recording.gaps(), "; ");
  const fs::path library = injection_library();
  if (!fs::exists(library))
    return fmt::format("there is no {}, which takes a build with CUDA", library.string());
  // The driver says nothing when it cannot load the library.
  for (const std::string& line : split(output_of({"sh", "-c", "ldd \"$0\"", library}).value_or(""), '\n')) {
    if (line.find("not found") != std::string::npos)
      return fmt::format("{} cannot be loaded ({}); add that library's folder to LD_LIBRARY_PATH",
                         library.string(), line);
  }
  return "the command never started CUDA, or did so in a container or with its environment cleared";
}

}  // namespace headroom
