// Whether the arithmetic expresses a product's scales, zero points and bias.
#pragma once

#include <variant>

#include "graph/passes/geometry.h"

namespace qtune::importer {

/// The match of the product alone, with nothing folded. All of tensors_of(product) must have a type and a shape.
std::variant<Match, Obstacle> match_quantization(const Graph& graph, const Product& product, const Geometry& geometry);

}  // namespace qtune::importer
