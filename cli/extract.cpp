#include <iostream>

#include "base/format.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "tasks/key.h"
#include "tasks/tasks_file.h"

namespace qtune::cli {
namespace {

std::string joined(const std::vector<std::string>& names) {
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "" : ",") + name;
  return text.empty() ? "none" : text;
}

void print_tasks(const TaskList& list, const std::vector<TemplateNames>& templates) {
  double all_macs = 0;
  for (const Task& task : list.tasks()) all_macs += total_macs(task);
  std::vector<std::vector<std::string>> rows{{"task", "count", "multiply-adds", "T4 templates", "CPU templates"}};
  for (std::size_t i = 0; i < templates.size(); ++i) {
    const Task& task = list.tasks()[i];
    rows.push_back({abridged(key_of(task.workload)), std::to_string(task.count),
                    fixed(100 * total_macs(task) / all_macs, 1, "%"), joined(templates[i].at("cuda")),
                    joined(templates[i].at("cpu"))});
  }
  print_table("lrrll", rows);
  if (list.skipped().empty()) return;
  print_line("");
  print_line(text::format("{} skipped:", list.skipped().size()));
  for (const auto& [node, reason] : list.skipped()) print_line(text::format("  {}: {}", node, reason));
}

}  // namespace

int execute(const ExtractCommand& command, const Registry& registry) {
  const auto [list, templates] = list_tasks(command, registry, {tell});
  if (command.json) {
    std::cout << to_tasks_json(list, templates);
  } else {
    print_tasks(list, templates);
  }
  return kDone;
}

}  // namespace qtune::cli
