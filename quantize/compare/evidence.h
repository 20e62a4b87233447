// What is gathered about one node, and the verdict on it.
#pragma once

#include "quantize/compare/compare.h"
#include "quantize/compare/operands.h"

namespace qtune::quantize {

/// Of one quantized activation. Energies are sums of squares where its errors show: at the node's output.
struct ActivationEvidence {
  std::string role;  // as in "input"
  double signal = 0;
  double clipping = 0;
  double rounding = 0;
  double values = 0;
  double clipped_values = 0;
  float range = 0;      // the largest magnitude that it can hold
  float furthest = 0;   // the value that is clipped most,
  float range_end = 0;  // and what it is clipped to
  std::vector<float> channel_peaks;

  /// The energy of the difference that two versions of the activation make at the output.
  using Harm = std::function<double(const Array&, const Array&)>;

  void add(const Array& original, const Quantized& quantized, std::int64_t channel_axis, const Harm& harm);
};

inline double squared_distance(const Array& one, const Array& other) { return energy(minus(one, other)); }

struct WeightEvidence {
  double error = 0;
  bool is_per_tensor = false;
  bool is_on_wrong_axis = false;
  double unevenness = 1;     // the largest channel over the median one
  double clipped_share = 0;  // of the squared difference
  double steps_off = 0;      // its root mean square, in steps
};

struct Evidence {
  std::string node;
  NodeId position = 0;
  double signal = 0;
  std::array<ActivationEvidence, 3> activations{{{"input"}, {"second input"}, {"output"}}};
  WeightEvidence weights;
  double saturation = 0;
  double unsafe_share = 0;  // of the pairs of weights
};

Finding verdict_on(const Evidence& evidence);

}  // namespace qtune::quantize
