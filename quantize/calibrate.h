// Chooses each activation's range.
#pragma once

#include "quantize/histogram.h"
#include "quantize/observe.h"
#include "quantize/sites.h"

namespace qtune::quantize {

struct Range {
  ValueGrid grid;
  Method method;
  bool is_known = true;  // false if the tensor was empty in every sample
};

using Ranges = std::map<std::string, Range>;

/// For each tensor that the sites' placement names. Method::automatic tries the others' ranges on the products that
/// read the tensor, and takes the one that changes their results least.
Ranges calibrate(const Model& model, const Survey& survey, const Samples& samples, const Calibration& calibration,
                 const Context& context);

}  // namespace qtune::quantize
