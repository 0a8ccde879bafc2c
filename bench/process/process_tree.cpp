#include "bench/process/process_tree.hpp"

#include <csignal>
#include <filesystem>

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "analysis/text/quantity.hpp"

namespace headroom {
namespace {

/// Those that have ended and are not yet collected count too.
std::set<pid_t> own_children() {
  std::set<pid_t> children;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const auto id = static_cast<pid_t>(to_number(entry.path().filename().string()).value_or(0));
    // Only a child can be waited for. These flags neither wait nor collect it.
    if (siginfo_t info{}; id > 0 && waitid(P_PID, id, &info, WEXITED | WNOHANG | WNOWAIT) == 0)
      children.insert(id);
  }
  return children;
}

}  // namespace

ProcessTree::ProcessTree() : spared_(own_children()) { prctl(PR_SET_CHILD_SUBREAPER, 1); }

ProcessTree::~ProcessTree() { prctl(PR_SET_CHILD_SUBREAPER, 0); }

void ProcessTree::reap_orphans(pid_t root) {
  while (true) {
    siginfo_t info{};
    if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid == 0 || info.si_pid == root)
      return;
    waitpid(info.si_pid, nullptr, 0);
  }
}

// One generation at a time: as each ends, the next becomes our children. A child's number cannot be reused
// until we collect it, so no signal can reach a stranger.
void ProcessTree::kill() {
  while (true) {
    std::set<pid_t> generation = own_children();
    std::erase_if(generation, [&](pid_t id) { return spared_.contains(id); });
    if (generation.empty()) return;
    for (const pid_t id : generation) {
      if (::kill(id, SIGKILL) != 0) spared_.insert(id);  // It runs as another user.
    }
    for (const pid_t id : generation) {
      if (!spared_.contains(id)) waitpid(id, nullptr, 0);
    }
  }
}

}  // namespace headroom
