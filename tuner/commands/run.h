// tune run.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "db/commands.h"
#include "formats/source.h"
#include "search/strategies/strategy.h"
#include "tuner/commands/devices.h"
#include "tuner/tuner.h"

namespace qtune {

struct RunOptions {
  SourceOptions source;
  TargetChoice choice;
  std::string history = kDefaultHistory;
  Limits limits;  // with neither limit, the time follows from the number of tasks
  Seconds timeout = kDefaultTimeout;
  std::string strategy = strategy_names().front();
  std::uint32_t seed = 0;
  std::string label;
  std::optional<std::string> record;  // a CSV file for the trials of the only task
  std::vector<std::string> workers;   // commands for a shell
  bool all_gpus = false;
};

struct RunReport {
  enum class Ending { done, interrupted, failed };

  std::vector<TuneReport> devices;  // one for each kind of device that took part
  Ending ending = Ending::done;
  std::string message;  // unless it is done: the cause and the remedy
};

/// A run that was interrupted, or that left a task without a kernel, still gives a report: its trials are in the
/// history.
RunReport tune_tasks(const RunOptions& options, const Registry& registry, const Embedder& embedder,
                     const Feedback& feedback);

}  // namespace qtune
