#pragma once

#include <variant>

#include "tasks/onnx/match.h"

namespace qtune::importer {

/// A matmul as a dense workload, epilogue included. All of tensors_of(product) must have a type and a shape.
std::variant<Match, Obstacle> match_dense(const Graph& graph, const Product& product);

}  // namespace qtune::importer
