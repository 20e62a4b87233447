#include "tasks/task.h"

#include <utility>

#include "tasks/key.h"

namespace qtune {

void TaskList::add(Task task) {
  const auto [entry, is_new] = position_by_key_.emplace(key_of(task.workload), tasks_.size());
  if (is_new) {
    tasks_.push_back(std::move(task));
    return;
  }
  Task& merged = tasks_[entry->second];
  merged.count += task.count;
  merged.nodes.insert(merged.nodes.end(), task.nodes.begin(), task.nodes.end());
  for (const auto& [sizes, count] : task.count_by_sizes) merged.count_by_sizes[sizes] += count;
}

void TaskList::skip(Skipped node) { skipped_.push_back(std::move(node)); }

double total_macs(const Task& task) {
  return static_cast<double>(task.count) * static_cast<double>(macs(task.workload));
}

}  // namespace qtune
