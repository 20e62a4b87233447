// The tasks file: versioned JSON that stands in for a model, and is fit to edit by hand.
#pragma once

#include <filesystem>
#include <string>

#include "tasks/task.h"

namespace qtune {

inline constexpr int kTasksFileVersion = 1;

std::string to_tasks_json(const TaskList& list);

/// Throws std::invalid_argument.
TaskList read_tasks_file(const std::filesystem::path& path);

}  // namespace qtune
