#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

namespace headroom {

using Seconds = std::chrono::duration<double>;

/// An open file descriptor, closed with its owner.
class Descriptor {
 public:
  /// Throws UnavailableError, naming `purpose` and errno, if `number` is negative.
  Descriptor(int number, std::string_view purpose);
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  [[nodiscard]] int get() const { return number_; }

 private:
  int number_;
};

/// Opens a pipe. Returns the end to write to.
int open_pipe(std::optional<Descriptor>& reading_end);

struct ExitStatus {
  int code = 0;    ///< If it exited.
  int signal = 0;  ///< If it was killed.

  [[nodiscard]] bool succeeded() const { return code == 0 && signal == 0; }
  /// "exited with code 1", "was killed by signal 11 (Segmentation fault)".
  [[nodiscard]] std::string describe() const;
};

struct ChildStreams {
  std::string input;                           ///< All of its standard input.
  std::filesystem::path output = "/dev/null";  ///< Where its standard output is appended.
  bool errors_to_output = false;               ///< Otherwise it shares our standard error.
  std::optional<int> piped;                    ///< Which of its descriptors `read_line()` reads.
  std::map<int, int> descriptors;  ///< Those of its descriptors that are copies of ours, by its number.
  bool shares_ours = false;        ///< Instead of all the above, it has our three streams.
  bool own_group = false;          ///< What it starts is killed with it, and Ctrl-C does not reach it.
  std::map<std::string, std::string> environment;  ///< Set on top of ours.
  std::filesystem::path folder;                    ///< Where it runs, if not in our own folder.
};

/// A program run without a shell. It is killed when its owner goes, even if that is by SIGKILL.
class ChildProcess {
 public:
  /// Throws UnavailableError if the program cannot be started.
  ChildProcess(const std::vector<std::string>& command, const ChildStreams& streams);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess() { kill(); }

  /// The next whole line. Nothing once the pipe is closed, or after `patience`,
  /// which `timed_out()` then tells. Throws Interrupted if a StopSignals has noted a signal.
  std::optional<std::string> read_line(Seconds patience);
  [[nodiscard]] bool timed_out() const { return timed_out_; }

  [[nodiscard]] pid_t id() const { return id_; }
  [[nodiscard]] bool is_running();
  void send(int signal);

  ExitStatus wait();
  /// Kills it if it is still running after `patience`.
  ExitStatus wait(Seconds patience);
  ExitStatus kill();

 private:
  bool reap(int flags);

  pid_t id_ = -1;
  bool has_group_ = false;
  std::optional<Descriptor> pipe_;
  std::string unread_;
  bool timed_out_ = false;
  std::optional<ExitStatus> status_;
};

/// Runs a program to its end. Its standard output, or nothing if it failed.
std::optional<std::string> output_of(const std::vector<std::string>& command);

}  // namespace headroom
