// Turns a graph into one that computes some of its inner tensors, and nothing else.
#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"

namespace qtune {

struct Question {
  std::string tensor;
  bool shape_only = false;  // the answer is then the shape, as a vector of s64
};

/// The result has an output for each question, and only the nodes and inputs that those need. So an operator that a
/// runtime lacks matters only on the way to an answer.
Graph answering(Graph graph, const std::vector<Question>& questions);

}  // namespace qtune
