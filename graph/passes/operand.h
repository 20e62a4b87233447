// One side of a product, traced back to its integers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "graph/walk.h"

namespace qtune {

struct Transposition {
  std::string input;  // its shape is the one that is permuted
  Extents permutation;
};

/// The members that are strings name tensors, and are empty for one that is left out.
///
///   data -> DequantizeLinear(scale, zero) -> Reshape ... -> Transpose ... -> input -> MatMul
struct TracedOperand {
  std::string input;  // what the node reads
  std::string data;   // the integers; for an integer operator, `input` itself; empty for plain floats
  std::string scale;
  std::string zero;
  std::optional<std::int64_t> axis;           // of `data`, along which a vector of scales runs; absent: the channels'
  bool blocked = false;                       // scales change along `axis` block by block
  std::vector<Transposition> transpositions;  // from `data` on; Gemm's transA or transB is the last
};

/// Follows a float tensor back to a DequantizeLinear, through nodes that move values and change none.
std::optional<TracedOperand> trace_operand(const Graph& graph, const std::string& input);

/// The tensors whose types and shapes the functions below ask for, with empty names for those left out.
std::vector<std::string> tensors_of(const TracedOperand& operand);

/// The type of the integers, which their zero point shares.
Element element_of(const Graph& graph, const TracedOperand& operand);

/// Whether it has one scale and one zero point, or none.
bool is_per_tensor(const Graph& graph, const TracedOperand& operand);

/// The integers in the operand's order. None if no walk gives it, or a shape is unknown.
std::optional<Walk> walk_of(const Graph& graph, const TracedOperand& operand);

/// The scale or zero point of each of those integers, where they run along `axis`.
std::optional<Walk> walk_of_scales(const Graph& graph, const TracedOperand& operand);

}  // namespace qtune
