#pragma once

#include <map>
#include <string>

#include "tuner/measure/timing.h"

namespace qtune {

/// A child process and all that it has started. A process group would not do: ssh could not ask for a password from a
/// group of its own, and a member can leave it.
///
/// The members are the child's descendants, and the orphans that inherited its mark, a variable in the environment. An
/// orphan that began a session of its own is a daemon, such as the master of ssh's shared connections, and is spared.
class ProcessTree {
 public:
  ProcessTree();

  /// To be added to the child's environment.
  std::map<std::string, std::string> mark() const { return {{mark_, "1"}}; }

  /// Sends each member SIGTERM, on which srun releases its allocation, and SIGKILL once `grace` is over. The child must
  /// not have been reaped yet, or its id might belong to another process.
  void end(int child, Seconds grace) const;

 private:
  std::string mark_;
};

}  // namespace qtune
