// How one kernel of a build takes the place of a model's nodes. docs/guides/build.md describes each member.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace qtune::aot {

/// The maps are keyed by the names of a launcher's operands, such as "a_scale".
struct NodeBinding {
  using Loops = std::vector<std::array<std::int64_t, 2>>;  // an extent and a stride each, the outermost first

  std::string node;
  std::string key;
  std::vector<std::string> folded;  // the nodes after `node` that the kernel computes too
  std::map<std::string, std::string> tensors;
  std::map<std::string, double> scalars;
  std::map<std::string, Loops> orders;  // of the tensors whose elements are not read in the order that they are stored
  std::string layout;                   // of the graph's own tensors
  bool quantizes_a = false;
};

}  // namespace qtune::aot
