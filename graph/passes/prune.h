#pragma once

#include "graph/graph.h"

namespace qtune {

/// The graph without the nodes and constants on which no output depends. All inputs stay.
Graph pruned(Graph graph);

}  // namespace qtune
