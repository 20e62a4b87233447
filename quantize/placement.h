// Where activations are quantized, so that as much as possible folds into the epilogues.
#pragma once

#include "quantize/sites.h"

namespace qtune::quantize {

/// For a node and one of its inputs that is to be quantized, the tensor whose calibration applies.
using QuantizedInputs = std::map<NodeInput, std::string>;

/// With fewer sites, no operand needs a tensor calibrated that it does not with more. A convolution's result may: it
/// is then left in float.
QuantizedInputs place(const Survey& survey, const Sites& sites);

/// Whether a site is a convolution whose result is read by a product that is not among `sites`. That result is not
/// quantized, so stock ONNX Runtime runs the convolution in float, and dequantizes its weights in every run.
bool is_stranded(const Survey& survey, const Sites& sites, NodeId site);

}  // namespace qtune::quantize
