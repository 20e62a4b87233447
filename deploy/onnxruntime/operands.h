// Gives an operator the integers of an operand. The model reshapes and transposes them, often as floats; here that is
// done to the integers, or left to the kernel's strides.
//
//   the model      x -> Dequantize -> Reshape -> Transpose -> Quantize -> Dequantize -> MatMul
//   rewritten      x -> Reshape -> Product<a_perm>
#pragma once

#include <string>

#include "graph/editor.h"

namespace qtune::ort {

/// An operand as the importer traced it.
struct Route {
  std::string integers;
  std::string read;  // by the model's node: those, or floats that they are dequantized to
};

/// Integers in the shape and order of what the model's node reads.
std::string add_rearranged(importer::Editor& editor, const importer::Graph& graph, const Route& route);

struct Strided {
  std::string tensor;
  importer::Extents permutation;  // that is still to be done; empty for none
};

/// The same, but for the last transpositions. `is_transposed` is a Gemm's transA or transB.
Strided add_strided(importer::Editor& editor, const importer::Graph& graph, const Route& route, bool is_transposed);

}  // namespace qtune::ort
