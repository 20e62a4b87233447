// Rounds a product's weights so that their errors cancel in its results, as GPTQ does (Frantar and others, 2022).
// Neighbouring pixels and channels are much alike, so one weight can make up for most of another's rounding.
#pragma once

#include "quantize/observe.h"
#include "quantize/sites.h"

namespace qtune::quantize {

/// Whether compensated_weights rounds the weights of that site, which must alone read them.
bool is_compensated(const Graph& graph, const Node& node);

/// By the weights' names. The scales are those of quantize_weights(), and the pairs as safe.
std::map<std::string, QuantizedWeights> compensated_weights(const Model& model, const Survey& survey,
                                                            const Samples& samples, const WeightRule& rule,
                                                            const Context& context);

}  // namespace qtune::quantize
