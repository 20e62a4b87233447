// Whether the arithmetic expresses a product's scales, zero points and bias.
#pragma once

#include <variant>

#include "graph/passes/geometry.h"

namespace qtune {

/// The match of the product alone, with nothing folded. All of tensors_of(product) must have a type and a shape.
std::variant<Match, Obstacle> match_quantization(const Graph& graph, const ProductNode& product,
                                                 const ProductGeometry& geometry);

}  // namespace qtune
