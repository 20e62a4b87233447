// Surrogate models, which predict how good a config is from the configs measured so far.
#pragma once

#include <functional>
#include <span>
#include <vector>

namespace qtune {

/// A config's coordinates, each from about 0 to 1.
using Point = std::span<const float>;

/// How a coordinate bears on the likeness of two configs.
enum class AxisKind {
  fixed,      // it has one value in this space
  binary,     // a knob of two values
  ordered,    // a knob of more
  alignment,  // whether a knob's value is a power of two
  feature,    // a template's derived figure
  prior,      // the speed that a prior predicts, as a share of its best
};

struct Examples {
  std::vector<Point> points;
  std::vector<float> values;  // higher is better
};

struct Estimate {
  float mean;
  float deviation;
};

using Surrogate = std::function<std::vector<Estimate>(const std::vector<Point>&)>;

}  // namespace qtune
