// Gives an operator the integers of an operand. The model reshapes and transposes them, often as floats; here that is
// done to the integers, or left to the kernel's strides.
//
//   the model      x -> Dequantize -> Reshape -> Transpose -> Quantize -> Dequantize -> MatMul
//   rewritten      x -> Reshape -> Product<a_perm>
#pragma once

#include <string>

#include "graph/editor.h"
#include "graph/passes/match.h"

namespace qtune::ort {

/// Integers in the shape and order of what the model's node reads.
std::string add_rearranged(Editor& editor, const Graph& graph, const View& operand);

struct Strided {
  std::string tensor;
  Extents permutation;  // that is still to be done; empty for none
};

/// The same, but for the last transpositions. `is_transposed` is a Gemm's transA or transB.
Strided add_strided(Editor& editor, const Graph& graph, const View& operand, bool is_transposed);

}  // namespace qtune::ort
