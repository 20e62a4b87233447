// Tuning on several workers at once. Workers with the same device and compiler are of one kind, and share a loop.
#pragma once

#include <memory>

#include "tuner/tuner.h"

namespace qtune {

struct PoolWorker {
  std::string name;

  /// May wait for hours in a cluster's queue, and gives nothing once `give_up` says so. Throws if it cannot start.
  std::function<std::unique_ptr<Runner>(const std::function<bool()>& give_up)> start;
};

struct PoolListener {
  std::function<Listener(const Station&)> for_kind = [](const Station&) { return Listener{}; };
  std::function<void(const std::string&)> on_news = [](const auto&) {};  // of a worker's coming or going
};

/// Gives a report for each kind, in the order of their first workers. A worker that is lost or cannot start costs only
/// a message, unless no worker starts. A worker that is still queued is given up once the others have finished. It gets
/// at least `patience`, since it may be the only one of its kind.
std::vector<TuneReport> tune_on(const std::vector<PoolWorker>& workers, const std::vector<Task>& tasks,
                                const TuneOptions& options, History& history, const PoolListener& listener,
                                Seconds patience = Seconds(20));

}  // namespace qtune
