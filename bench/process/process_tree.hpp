#pragma once

#include <set>

#include <sys/types.h>

namespace headroom {

/// Every process that is started while this lives, and all their descendants. A process group would not do,
/// since launchers such as torchrun start their workers in sessions of their own. Instead this process adopts
/// each descendant whose parent ends, so that none can leave the tree.
class ProcessTree {
 public:
  ProcessTree();
  ProcessTree(const ProcessTree&) = delete;
  ProcessTree& operator=(const ProcessTree&) = delete;
  /// Leaves whatever still runs.
  ~ProcessTree();

  /// Collects adopted processes that have ended, as init would. The exit of `root` is left to its owner.
  static void reap_orphans(pid_t root);

  /// Kills the whole tree, and returns once it has ended, and so has let go of the GPU.
  void kill();

 private:
  /// Children that are not ours to kill, such as the `tee` of a shell that replaced itself with us.
  std::set<pid_t> spared_;
};

}  // namespace headroom
