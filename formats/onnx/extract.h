// From an ONNX model to its tasks. docs/reference/models.md says which graph forms are read and what folds.
//
//   file -> Graph -> ProductNode -> ProductGeometry -> Match -> Task
//           graph.h  product.h      geometry.h         match.h
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/destination.h"
#include "graph/sizes.h"
#include "tasks/task.h"

namespace qtune {

struct Extraction {
  TaskList tasks;
  std::vector<std::string> notices;  // one line each, for the user
  Paths files;                       // that were read: the model and its external data
};

/// Finds at least one task, or throws std::invalid_argument. Convolutions are NHWC. Prints nothing.
Extraction extract_tasks(const std::filesystem::path& path, const ShapeOptions& shapes);

}  // namespace qtune
