// Keeps ONNX Runtime's QDQ fusions away from the nodes that they can get wrong.
//
// ONNX Runtime turns Dequantize -> node -> Quantize into one integer operator, and checks too little first. It drops a
// Gemm's alpha, takes a bias in the wrong scale, quantizes float weights, approximates Softmax, and merges two
// roundings into one. A fence is a Sum of one tensor: it changes no value, and no fusion reaches across it. Being part
// of the graph, it also protects a saved model, whatever the options of the session that runs it.
#pragma once

#include "graph/graph.h"

namespace qtune {

/// The fusions of sums, products, concatenations, maxima, means of images and activations with one scale stay. They
/// are within one step of what ONNX defines.
Graph with_fences(Graph graph);

}  // namespace qtune
