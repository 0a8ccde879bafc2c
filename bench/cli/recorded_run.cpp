#include "bench/cli/recorded_run.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <fstream>

#include <fmt/core.h>

#include "analysis/text/names.hpp"
#include "analysis/text/quantity.hpp"
#include "bench/cli/event_server.hpp"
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

/// While it lives, the signals that ask us to stop are noted and do not stop us.
class StopSignals {
 public:
  struct Caught {
    int signal = 0;
    int from_terminal = 0;  ///< Then the whole foreground job has had it.
  };

  StopSignals() {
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
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals() {
    for (std::size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &before_[i], nullptr);
  }

  static Caught take() { return caught.exchange({}); }

 private:
  static constexpr std::array kSignals{SIGINT, SIGTERM, SIGHUP};
  static std::atomic<Caught> caught;
  std::array<struct sigaction, kSignals.size()> before_{};
};

std::atomic<StopSignals::Caught> StopSignals::caught;

/// A file's last few lines, as one.
std::string ending_of(const fs::path& path) {
  constexpr std::streamoff kBytes = 400;
  constexpr std::size_t kLines = 3;
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  file.seekg(std::max<std::streamoff>(file.tellg() - kBytes, 0));
  std::string text(kBytes, '\0');
  text.resize(file.read(text.data(), kBytes).gcount());
  std::vector<std::string> lines = split(text, '\n');
  std::erase(lines, "");
  return joined(std::span(lines).last(std::min(lines.size(), kLines)), " | ");
}

ChildStreams streams_for(const RecordSettings& settings, const PrivateFolder& folder) {
  ChildStreams streams{.shares_ours = !settings.is_trial, .own_group = settings.is_trial};
  if (settings.is_trial) {
    streams.output = folder / "output";
    streams.errors = folder / "errors";
  }
  if (const fs::path library = injection_library(); fs::exists(library)) {
    streams.environment = {{"CUDA_INJECTION64_PATH", library},
                           {"NVTX_INJECTION64_PATH", library},
                           {kSocketVariable, folder / "socket"}};
  }
  if (settings.no_torch_cache) streams.environment["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1";
  return streams;
}

/// Serves the command until it ends. False if it ran out of time.
bool serve(ChildProcess& child, EventServer& server, const RecordSettings& settings) {
  const StopSignals signals;
  const auto start = Clock::now();
  while (child.is_running()) {
    if (settings.timeout && Clock::now() - start > *settings.timeout) return false;
    server.serve(kPollPeriod);
    const auto [signal, from_terminal] = StopSignals::take();
    if (signal != 0 && settings.is_trial) throw UnavailableError("the search was interrupted");
    if (signal != 0 && from_terminal == 0) child.send(signal);
  }
  return true;
}

}  // namespace

fs::path injection_library() {
  return fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib/libheadroom-inject.so";
}

void RecordSettings::declare(CommandLine& line) {
  line.flag("--no-torch-cache", "turn PyTorch's allocator cache off, so that peaks are of tensors",
            no_torch_cache);
}

Ending record(const std::vector<std::string>& command, const RecordSettings& settings, Recording& recording) {
  if (const auto tool = other_tool())
    throw UnavailableError(fmt::format("cannot record under {}, which holds CUPTI", *tool));
  const PrivateFolder folder;
  EventServer server(folder / "socket", recording);
  std::optional<ChildProcess> child;
  try {
    child.emplace(command, streams_for(settings, folder));
  } catch (const UnavailableError& error) {
    throw InputError(error.what());
  }
  const bool in_time = serve(*child, server, settings);
  const ExitStatus status = child->kill();
  const auto deadline = Clock::now() + kStragglerPatience;
  while (server.serve(server.has_clients() ? kPollPeriod : Seconds(0)) || server.has_clients()) {
    if (Clock::now() > deadline) break;
  }

  if (in_time && status.succeeded()) return {};
  Ending ending{status.signal != 0 ? Status::crashed : Status::failed, "the command " + status.describe()};
  if (!in_time)
    ending = {Status::timed_out,
              fmt::format("the command was still running after {}; --timeout allows longer",
                          readable_seconds(settings.timeout->count()))};
  if (settings.is_trial) {
    std::string words = ending_of(folder / "errors");
    if (words.empty()) words = ending_of(folder / "output");
    if (!words.empty()) ending.message += ": " + words;
  }
  return ending;
}

std::string why_unrecorded(const Recording& recording) {
  if (recording.started_cuda()) return joined(recording.gaps(), "; ");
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
