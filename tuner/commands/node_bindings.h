// What a caller of a build's launchers needs to know of the model's graph.
#pragma once

#include <vector>

#include "deploy/emit/node_binding.h"
#include "formats/source.h"

namespace qtune {

/// One for each task of each node. None if the source is no model.
std::vector<aot::NodeBinding> bind_nodes(const SourceOptions& source);

}  // namespace qtune
