#pragma once

#include <string>

#include "graph/editor.h"

namespace qtune::ort {

/// Adds what a QAttention does after its projection, which is [batch][sequence][query, key, value][hidden].
void add_attention(Editor& editor, const Graph& graph, NodeId id, const std::string& projection);

}  // namespace qtune::ort
