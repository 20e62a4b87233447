// Decides which tensors of a flow go through memory, and writes a job for each kernel.
//
// Only a call's operands and the model's outputs must be in memory. Each is computed when it is first needed, by one
// map that takes in all it can. If it is a view that strides describe, it costs no job at all.
#pragma once

#include <vector>

#include "graph/whole/memory.h"

namespace qtune::whole {

struct Scheduled {
  Agenda agenda;
  Locations locations;
  std::vector<BufferId> inputs;  // in the flow's order
  std::vector<BufferId> outputs;
};

/// Inputs and outputs lie in their plain order. Constants are computed here and now. Throws NotCovered.
Scheduled schedule(const Flow& flow, const std::vector<Ref>& outputs);

}  // namespace qtune::whole
