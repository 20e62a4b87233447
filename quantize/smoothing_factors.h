// SmoothQuant (Xiao and others, 2022): an activation's channels are divided by factors, and the weights that they meet
// are multiplied by them. That moves range from where there is one scale to where there are many.
#pragma once

#include "quantize/weights.h"

namespace qtune::quantize {

/// Of one activation, over all samples.
struct ChannelStatistics {
  std::vector<float> peaks;
  std::vector<float> runners_up;  // the largest in any other sample than the peak's
  std::vector<double> energies;
  std::vector<double> nonzeros;

  void add(const Array& values, std::int64_t axis);
};

struct Reader {
  const Array& weights;
  WeightAxes axes;
  bool is_compensated;  // its weights will make up for each other's rounding
};

struct Use {
  const ChannelStatistics& activation;
  std::vector<Reader> readers;
};

struct Smoothing {
  std::vector<float> factors;
  double noise = 1;  // of rounding and clipping, at the readers' outputs, as a share of what it is without the factors
};

/// A factor is peak^alpha / (largest weight)^(1 - alpha); or only outlier channels get one, of peak^alpha. The form and
/// the alpha are those that leave the least noise. The activations share the factors, and each counts alike.
Smoothing best_smoothing(const std::vector<Use>& uses, const WeightRule& rule);

}  // namespace qtune::quantize
