// tune extract.
#pragma once

#include <string>
#include <vector>

#include "formats/source.h"
#include "tasks/tasks_file.h"
#include "templates/registry.h"

namespace qtune {

struct ExtractOptions {
  SourceOptions source;
  std::string output;  // a tasks file to write, unless it is empty
};

struct ExtractReport {
  TaskList list;
  std::vector<TemplateNames> templates;  // for each task: those that take it on a T4 and on a CPU
};

ExtractReport list_tasks(const ExtractOptions& options, const Registry& registry, const Feedback& feedback);

}  // namespace qtune
