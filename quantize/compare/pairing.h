// Finds what a quantized weight should have been. Tools rename and reorder nodes, so weights are paired by their
// values.
#pragma once

#include "quantize/compare/evidence.h"
#include "quantize/weights.h"

namespace qtune::quantize {

/// Of a product that has weights.
OperandValues read_weights(const Subject& subject, const ProductNode& product);

class Counterparts {
 public:
  Counterparts(const Subject& other, int threads);

  /// The other model's weights; or these themselves, if those are coarser. Where they differ by a factor for each
  /// channel, as after SmoothQuant, they come with those factors. Nothing if the other model has no such weights.
  std::optional<Array> truth_of(const Quantized& weights, const WeightAxes& axes, bool has_scales,
                                WeightEvidence& evidence) const;

 private:
  struct Entry {
    Array values;
    float usual_step = 0;  // 0 for floats
  };

  std::vector<Entry> entries_;
};

/// Fills in what follows from the weights alone.
void weigh(const Quantized& weights, const Array& truth, const WeightAxes& axes, WeightEvidence& evidence);

}  // namespace qtune::quantize
