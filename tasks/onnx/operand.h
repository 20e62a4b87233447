// One side of a product, traced back to its integers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tasks/onnx/graph.h"

namespace qtune::importer {

/// The members that are strings name tensors, and are empty for one that is left out.
///
///   data -> DequantizeLinear(scale, zero) -> Reshape ... -> Transpose ... -> input -> MatMul
struct Operand {
  std::string input;  // what the node reads: its shape is the operand's
  std::string data;   // the integers; for an integer operator, `input` itself
  std::string scale;
  std::string zero;
  std::optional<std::int64_t> axis;  // of `data`, along which a vector of scales runs; absent: the channels'
  bool blocked = false;              // scales change along `axis` block by block
  bool transposed = false;           // `data` has the two axes of `input` swapped
  bool reshaped = false;             // `data` has another shape
  bool shuffled = false;             // `data` is in an order that `transposed` does not describe
};

/// Follows a float tensor back to a DequantizeLinear, through nodes that move values and change none.
std::optional<Operand> trace_operand(const Graph& graph, const std::string& input);

/// The type of the integers, which their zero point shares.
Element element_of(const Graph& graph, const Operand& operand);

}  // namespace qtune::importer
