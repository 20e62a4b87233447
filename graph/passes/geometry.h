// What a product's shapes and attributes make of it, before its scales are looked at.
#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "graph/passes/match.h"

namespace qtune {

/// A product's result, as the graph has it.
struct Output {
  Extents shape;
  std::int64_t channels = 1;
  std::size_t inner_axes = 0;  // after the channels'
  bool has_fixed_channels = true;
};

/// What an axis of the weight runs over. Its scales may change along the first kind alone.
enum class AxisRole { channels, reduction, batch };

struct ProductGeometry {
  Product workload;  // its shape and layout
  Output output;
  Extents weight_shape;  // the second operand's, with axes merged or split so that each has one role
  std::vector<AxisRole> weight_roles;
};

// All of tensors_of(product) must have a shape, and neither operand may be empty.

std::variant<ProductGeometry, Obstacle> matmul_geometry(const Graph& graph, const ProductNode& product);
std::variant<ProductGeometry, Obstacle> convolution_geometry(const Graph& graph, const ProductNode& product);

/// Takes a matmul whose walks give [m][k] and [k][n]. Where the workload can take an operand's matrices transposed,
/// and so as they are stored, says that they are.
void orient_matmul(const Graph& graph, const ProductNode& product, Match& match);

}  // namespace qtune
