#include <iostream>
#include <stdexcept>

#include "tasks/key.h"
#include "tasks/tasks_file.h"
#include "templates/registry.h"
#include "base/format.h"
#include "cli/commands.h"
#include "cli/output.h"

namespace qtune::cli {
namespace {

/// Says once for each target that a task has none, as a whole model's layout is the usual cause.
std::vector<TemplateNames> match_templates(const TaskList& list) {
  std::vector<TemplateNames> matches(list.tasks().size());
  for (const Device& device :
       {parse_device("t4"), Device{.target = Target::cpu, .model = "any CPU", .isa = kWidestIsa}}) {
    std::vector<std::string> complaints;
    for (std::size_t i = 0; i < matches.size(); ++i) {
      std::vector<std::string>& names = matches[i][std::string(name_of(device.target))];
      try {
        for (const Template* match : templates_for(list.tasks()[i].workload, device)) names.emplace_back(match->name);
      } catch (const std::invalid_argument& error) {
        complaints.emplace_back(error.what());
      }
    }
    if (complaints.empty()) continue;
    tell(complaints.size() == 1 ? complaints[0]
                                : text::format("{} (one of {} such tasks)", complaints[0], complaints.size()));
  }
  return matches;
}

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
    rows.push_back({key_of(task.workload), std::to_string(task.count), fixed(100 * total_macs(task) / all_macs, 1, "%"),
                    joined(templates[i].at("cuda")), joined(templates[i].at("cpu"))});
  }
  print_table("lrrll", rows);
  if (list.skipped().empty()) return;
  print_line("");
  print_line(text::format("{} skipped:", list.skipped().size()));
  for (const auto& [node, reason] : list.skipped()) print_line(text::format("  {}: {}", node, reason));
}

}  // namespace

int execute(const Extract& command) {
  const auto [list, files] = load_tasks(command.source);
  if (!command.output.empty()) write_output(Destination(command.output, files), to_tasks_json(list));
  const std::vector<TemplateNames> templates = match_templates(list);
  if (command.json) {
    std::cout << to_tasks_json(list, templates);
  } else {
    print_tasks(list, templates);
  }
  return kDone;
}

}  // namespace qtune::cli
