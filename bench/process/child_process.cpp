#include "bench/process/child_process.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <thread>
#include <utility>

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/process/stop_signals.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {
namespace {

using Clock = std::chrono::steady_clock;

/// A child whose exit status cannot be read must not count as a success.
constexpr int kUnknownExitCode = 255;

[[noreturn]] void throw_errno(std::string_view purpose, int number = errno) {
  throw UnavailableError(fmt::format("cannot {}: {}", purpose, std::strerror(number)));
}

/// Moves a descriptor above those that a child is given, so that handing them out cannot overwrite it.
int out_of_the_way(int number) {
  constexpr int kFirstFree = 10;
  if (number < 0) return number;
  const int moved = fcntl(number, F_DUPFD_CLOEXEC, kFirstFree);
  close(number);
  return moved;
}

Descriptor open_to_append(const std::filesystem::path& path) {
  return {out_of_the_way(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666)),
          "open " + path.string()};
}

}  // namespace

int open_pipe(std::optional<Descriptor>& reading_end) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw_errno("open a pipe");
  reading_end.emplace(out_of_the_way(ends[0]), "open a pipe");
  return out_of_the_way(ends[1]);
}

Descriptor::Descriptor(int number, std::string_view purpose) : number_(number) {
  if (number < 0) throw_errno(purpose);
}

Descriptor::~Descriptor() { close(number_); }

std::string ExitStatus::describe() const {
  return signal != 0 ? fmt::format("was killed by signal {} ({})", signal, strsignal(signal))
                     : fmt::format("exited with code {}", code);
}

ChildProcess::ChildProcess(const std::vector<std::string>& command, const ChildStreams& streams)
    : has_group_(streams.own_group) {
  // The input is a file in memory: a pipe would fill while the child waits for us to read its answers.
  const Descriptor input(out_of_the_way(memfd_create("input", MFD_CLOEXEC)), "make a child's input");
  if (pwrite(input.get(), streams.input.data(), streams.input.size(), 0) != std::ssize(streams.input)) {
    throw_errno("write a child's input");
  }
  const Descriptor output = open_to_append(streams.output);
  const Descriptor piped(open_pipe(pipe_), "open a pipe");
  std::optional<Descriptor> failure;  // Closed by a successful exec, and otherwise sent its errno.
  std::optional<Descriptor> failure_report(std::in_place, open_pipe(failure), "open a pipe");

  std::vector<std::string> words = command;
  std::vector<char*> argv(words.size() + 1);
  std::transform(words.begin(), words.end(), argv.begin(), [](std::string& word) { return word.data(); });

  // Whoever started us may have ignored SIGCHLD. The kernel would then discard how each child ended.
  std::signal(SIGCHLD, SIG_DFL);
  const pid_t parent = getpid();
  id_ = fork();
  if (id_ < 0) throw_errno("start " + command.front());
  if (id_ == 0) {
    if (!streams.shares_ours)
      prctl(PR_SET_PDEATHSIG, SIGKILL);  // The user's own program outlives a crash of ours.
    if (streams.own_group) setpgid(0, 0);
    for (const auto& [name, value] : streams.environment)
      setenv(name.c_str(), value.c_str(), 1);  // Whoever sets any has one thread.
    if (!streams.shares_ours) {
      dup2(input.get(), STDIN_FILENO);
      dup2(output.get(), STDOUT_FILENO);
    }
    if (streams.errors_to_output) dup2(output.get(), STDERR_FILENO);
    for (const auto& [theirs, ours] : streams.descriptors) dup2(ours, theirs);
    if (streams.piped) dup2(piped.get(), *streams.piped);
    if (getppid() == parent && (streams.folder.empty() || chdir(streams.folder.c_str()) == 0))
      execvp(argv[0], argv.data());
    const int cause = errno;
    _exit(write(failure_report->get(), &cause, sizeof cause) < 0 ? 126 : 127);
  }
  failure_report.reset();
  if (int cause = 0; read(failure->get(), &cause, sizeof cause) > 0) {
    wait();
    throw_errno("start " + command.front(), cause);
  }
}

std::optional<std::string> ChildProcess::read_line(Seconds patience) {
  const auto deadline = Clock::now() + patience;
  while (unread_.find('\n') == std::string::npos) {
    StopSignals::throw_if_pending();
    const double left = Seconds(deadline - Clock::now()).count();
    pollfd readable{.fd = pipe_->get(), .events = POLLIN};
    if (poll(&readable, 1, static_cast<int>(1000 * std::clamp(left, 0.0, 1.0))) <= 0) {
      timed_out_ = left <= 0;
      if (timed_out_) return std::nullopt;
      continue;
    }
    std::array<char, 16384> chunk{};
    const ssize_t count = read(pipe_->get(), chunk.data(), chunk.size());
    if (count <= 0) return std::nullopt;
    unread_.append(chunk.data(), count);
  }
  std::string line = unread_.substr(0, unread_.find('\n'));
  unread_.erase(0, line.size() + 1);
  return line;
}

bool ChildProcess::reap(int flags) {
  int raw = 0;
  pid_t ended = 0;
  while (!status_ && (ended = waitpid(id_, &raw, flags)) != 0) {
    if (ended < 0 && errno == EINTR) continue;
    if (ended < 0) raw = W_EXITCODE(kUnknownExitCode, 0);
    status_ = WIFSIGNALED(raw) ? ExitStatus{.signal = WTERMSIG(raw)} : ExitStatus{.code = WEXITSTATUS(raw)};
  }
  return status_.has_value();
}

bool ChildProcess::is_running() { return !reap(WNOHANG); }

void ChildProcess::send(int signal) {
  if (!status_) ::kill(id_, signal);
}

ExitStatus ChildProcess::wait() {
  reap(0);
  return *status_;
}

ExitStatus ChildProcess::wait(Seconds patience) {
  const auto deadline = Clock::now() + patience;
  while (!reap(WNOHANG) && Clock::now() < deadline) std::this_thread::sleep_for(std::chrono::milliseconds(2));
  return kill();
}

ExitStatus ChildProcess::kill() {
  if (std::exchange(has_group_, false)) ::kill(-id_, SIGKILL);
  send(SIGKILL);
  return wait();
}

std::optional<std::string> output_of(const std::vector<std::string>& command) {
  ChildProcess child(command, {.errors_to_output = true, .piped = STDOUT_FILENO});
  std::string text;
  while (const auto line = child.read_line(std::chrono::hours(1))) text += (text.empty() ? "" : "\n") + *line;
  return child.wait().succeeded() ? std::optional(text) : std::nullopt;
}

}  // namespace headroom
