#pragma once

#include <string>
#include <vector>

#include "formats/onnx/extract.h"
#include "tasks/task.h"

namespace qtune::cli {

/// SOURCE and the flags that go with it, as they were typed.
struct SourceOptions {
  std::string path;
  std::vector<std::string> keys;
  std::vector<std::string> dims;    // sequence=128,384
  std::vector<std::string> inputs;  // image=1x3x224x224
  std::string layout;               // empty if it was not given
};

/// Throws std::invalid_argument.
ShapeOptions shapes_of(const SourceOptions& source);

struct LoadedTasks {
  TaskList list;
  Paths files;  // that they were read from
};

/// Prints notices. Throws std::invalid_argument.
LoadedTasks load_tasks(const SourceOptions& source);

}  // namespace qtune::cli
