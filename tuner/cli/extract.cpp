#include <filesystem>
#include <iostream>
#include <system_error>

#include "runtime/files.h"
#include "tasks/key.h"
#include "tasks/tasks_file.h"
#include "text/format.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/output.h"

namespace qtune::cli {
namespace {

void print_tasks(const TaskList& list) {
  double all_macs = 0;
  for (const Task& task : list.tasks()) all_macs += total_macs(task);
  std::vector<std::vector<std::string>> rows{{"task", "count", "multiply-adds"}};
  for (const Task& task : list.tasks()) {
    rows.push_back(
        {key_of(task.workload), std::to_string(task.count), fixed(100 * total_macs(task) / all_macs, 1, "%")});
  }
  print_table("lrr", rows);
  if (list.skipped().empty()) return;
  print_line("");
  print_line(text::format("{} skipped:", counted(list.skipped().size(), "int8 node")));
  for (const auto& [node, reason] : list.skipped()) print_line(text::format("  {}: {}", node, reason));
}

void save(const TaskList& list, const Extract& command) {
  std::error_code missing;
  if (std::filesystem::equivalent(command.output, command.source.path, missing)) {
    throw std::invalid_argument(text::format("-o '{}' would overwrite the source; name another file", command.output));
  }
  try {
    replace_file(command.output, to_tasks_json(list));
  } catch (const std::system_error& error) {
    throw std::runtime_error(text::format("cannot write '{}' ({}); give -o a file in a writable folder with room",
                                          command.output, error.code().message()));
  }
}

}  // namespace

int execute(const Extract& command) {
  const TaskList list = load_tasks(command.source);
  if (!command.output.empty()) save(list, command);
  if (command.json) {
    std::cout << to_tasks_json(list);
  } else {
    print_tasks(list);
  }
  return kDone;
}

}  // namespace qtune::cli
