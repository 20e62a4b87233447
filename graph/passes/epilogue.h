// Folds the nodes after a product into its workload, as far as the arithmetic expresses them in this order:
//
//         bias         scale              bias        residual
//   s32 --Add--> s32 --Cast, Mul--> real --Add--> real --Add--> real --Relu, Clip--> real --QuantizeLinear--> s8, u8
//                                                                                         --Cast------------> f16
//
// Each step is optional. Nothing here depends on the operator but where its channels lie.
#pragma once

#include <string>
#include <vector>

#include "graph/passes/geometry.h"

namespace qtune {

/// Whether broadcasting gives each channel its own element of the tensor, and leaves the output's shape alone, at
/// every size of the model's inputs.
bool is_per_channel(const Tensor& tensor, const Output& output);

/// The types that a scale or a float bias may have.
constexpr bool is_real(Element element) { return element == Element::f32 || element == Element::f16; }

/// Extends a match that covers only its product, and sets its workload's epilogue.
void fold_epilogue(const Graph& graph, const Output& output, Match& match);

/// The tensors whose shapes fold_epilogue may ask for after that one. It leaves a node alone if one is unknown.
std::vector<std::string> epilogue_parameters(const Graph& graph, std::string output);

}  // namespace qtune
