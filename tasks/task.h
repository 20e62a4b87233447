#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "tasks/workload.h"

namespace qtune {

/// A workload, and the nodes of a graph that compute it.
struct Task {
  Workload workload;
  std::int64_t count = 1;
  std::vector<std::string> nodes;  // may be empty: a task need not come from a graph

  /// If the model was read at several sets of sizes: the task's count in one inference at each set that has the task,
  /// by names such as "batch=1 sequence=128". `count` then counts each of its nodes once.
  std::map<std::string, std::int64_t> count_by_sizes;

  bool operator==(const Task&) const = default;
};

/// An int8 node that became no task.
struct Skipped {
  std::string node;
  std::string reason;

  bool operator==(const Skipped&) const = default;
};

/// The tasks of a source in order of first appearance, with equal workloads merged.
class TaskList {
 public:
  void add(Task task);
  void skip(Skipped node);

  const std::vector<Task>& tasks() const { return tasks_; }
  const std::vector<Skipped>& skipped() const { return skipped_; }

 private:
  std::vector<Task> tasks_;
  std::vector<Skipped> skipped_;
  std::unordered_map<std::string, std::size_t> position_by_key_;
};

/// Multiply-adds of all the task's nodes together.
double total_macs(const Task& task);

}  // namespace qtune
