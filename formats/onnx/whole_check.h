// Holds each call of a whole model against ONNX Runtime. Its nodes get the very tensors that the call read, so that no
// difference carries over from one call to the next.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/whole/lower.h"

namespace qtune::whole {

struct CallCheck {
  std::size_t call = 0;         // a position in Recipe::calls
  std::string tensor;           // of the graph
  std::optional<double> error;  // none if ONNX Runtime cannot compute it
  double allowed = 0;
  bool is_in_steps = false;  // else in parts of the largest output
  std::string note;

  bool holds() const { return error.value_or(0) <= allowed; }
};

/// One for each call that leaves a tensor of the graph in memory: that of its tensors which is furthest off. Any other
/// call is checked as a part of its reader. `buffers` has the bytes of each inner or output buffer of the recipe, as
/// they were just after the call that writes it.
std::vector<CallCheck> check_calls(const Lowered& lowered, const Arrays& inputs,
                                   const std::vector<std::string>& buffers);

}  // namespace qtune::whole
