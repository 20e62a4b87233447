// A worker behind ssh or srun. The process at the far end runs no candidate itself: it keeps a Worker of its own. A
// crash is therefore dealt with there, without giving up the allocation, and a silent end is never a candidate's doing.
#pragma once

#include <memory>

#include "tuner/worker/worker.h"

namespace qtune {

/// `options.command` ends in `tune worker`. Gives nothing if `give_up` says so before that has answered. Once started,
/// the runner throws WorkerLost for whatever goes wrong at the far end or on the way.
std::unique_ptr<Runner> start_remote_worker(const WorkerOptions& options, const std::function<bool()>& give_up);

/// For each visible GPU of the same kind as the first: a name, and `worker_command` confined to that GPU.
std::vector<std::pair<std::string, std::vector<std::string>>> local_gpu_workers(
    const std::vector<std::string>& worker_command);

}  // namespace qtune
