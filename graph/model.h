// A graph that was read from a file, and what the file offers to its user.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/destination.h"
#include "graph/graph.h"

namespace qtune {

/// The most nodes in a model's main graph.
inline constexpr int kMaxNodes = 1'000'000;

struct Model {
  std::filesystem::path path;
  Paths files;  // that it was read from: `path`, then those of its external data
  Graph graph;  // with the types and shapes that hold for any inputs

  // These stay as the file has them, while `graph` is edited.
  std::vector<Declaration> inputs;  // those that are tensors
  std::vector<std::string> outputs;
  std::set<std::string> container_outputs;  // those that are no tensor, but a map, a sequence or an optional
};

}  // namespace qtune
