#pragma once

#include <string>

#include "graph/editor.h"

namespace qtune::ort {

/// Adds what a QAttention does after its projection, which is [batch][sequence][query, key, value][hidden].
void add_attention(importer::Editor& editor, const importer::Graph& graph, importer::NodeId id,
                   const std::string& projection);

}  // namespace qtune::ort
