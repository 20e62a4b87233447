// An AutoTVM tuning log: one line of JSON for each measurement.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tasks/task.h"

namespace qtune::autotvm {

/// All the lines that have one target and one call.
struct Record {
  std::string target;  // as TVM spells it, such as "cuda -model=t4"
  std::string name;    // TVM's, of the task
  Workload workload;
  std::string layout;             // in which TVM ran it
  std::optional<double> best_us;  // the lowest mean of a line's costs; none if every measurement failed
};

struct Log {
  std::vector<Record> records;  // in order of first appearance
  std::vector<Skipped> skipped;
};

/// Finds at least one record, or throws std::invalid_argument.
Log read_log(const std::filesystem::path& path);

/// Each distinct workload once: a log does not say how often a model has it.
TaskList tasks_of(const Log& log);

}  // namespace qtune::autotvm
