// From an ONNX model to its tasks. docs/models.md says which graph forms are read and what folds.
//
//   file -> Model -> Graph -> Product -> Geometry -> Match -> Task
//           model.h  graph.h  product.h  geometry.h  match.h
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "base/destination.h"
#include "tasks/task.h"

namespace qtune {

struct ShapeOptions {
  std::map<std::string, std::vector<std::int64_t>> dims;    // --dim sequence=128,384: the union of the tasks
  std::map<std::string, std::vector<std::int64_t>> inputs;  // --input image=1x3x224x224
};

struct Extraction {
  TaskList tasks;
  std::vector<std::string> notices;  // one line each, for the user
  Paths files;                       // that were read: the model and its external data
};

/// Finds at least one task, or throws std::invalid_argument. Convolutions are NHWC. Prints nothing.
Extraction extract_tasks(const std::filesystem::path& model, const ShapeOptions& shapes);

}  // namespace qtune
