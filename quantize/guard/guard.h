// Leaves nodes in float until the quantized model is near enough to the user's, on samples that calibration has not
// seen.
#pragma once

#include "quantize/guard/reference.h"
#include "quantize/sites.h"

namespace qtune::quantize {

using Writer = std::function<Graph(const Sites&)>;

/// How much of the model's work is done in 8 bits, with these sites in int8.
using Worth = std::function<double(const Sites&)>;

struct Ruling {
  Reading first;                                       // with every site in int8
  Reading last;                                        // without those left in float
  Assessment assessment;                               // from which `last` was read
  std::vector<std::pair<NodeId, Reading>> left_float;  // with the error that each gives alone; the most harmful first
  bool is_prefix = false;                              // they are the model's first sites, and not its most harmful
};

/// Leaves in float as few of the most harmful sites as brings the error within its bound. If nothing short of all of
/// them does, one stays in int8 and the error is past the bound. If the model's first sites can stay in float instead,
/// and what remains is worth more, they do.
Ruling enforce(Reference& reference, const Sites& sites, const Writer& write, const Worth& worth,
               const Context& context);

}  // namespace qtune::quantize
