// Asks ONNX Runtime about tensors inside a model, by running the nodes that lead to them.
#pragma once

#include <string>
#include <vector>

#include "tasks/onnx/graph.h"
#include "tasks/onnx/model.h"

namespace qtune::importer {

struct Question {
  std::string tensor;
  bool shape_only = false;  // the answer is then the shape, as a vector of s64
};

/// One answer for each question, from the graph as it stands: nothing is fused. Throws std::runtime_error.
std::vector<Array> evaluate(const Model& model, const Arrays& inputs, const std::vector<Question>& questions);

/// Fills in the type and shape of each tensor named that lacks one. Throws std::runtime_error.
void probe(const Model& model, const InputShapes& shapes, const std::vector<std::string>& tensors, Graph& graph);

}  // namespace qtune::importer
