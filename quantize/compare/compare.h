// Where a quantized model lost its accuracy. docs/compare.md describes the method.
#pragma once

#include <filesystem>

#include "quantize/guard/fidelity.h"
#include "quantize/observe.h"

namespace qtune::quantize {

enum class Cause {
  rounding,
  clipping,
  wide_range,
  outlier_channels,
  uneven_channels,
  wrong_axis,
  other_weights,
  saturation
};

std::string_view name_of(Cause cause);
std::string_view remedy_for(Cause cause);

/// Relative L2, at a node's output. Their squares add up.
struct Parts {
  double clipping = 0;  // of activations
  double rounding = 0;  // too
  double weights = 0;
  double saturation = 0;  // on x86 without VNNI
};

struct Finding {
  std::string node;
  std::filesystem::path model;
  std::size_t position;  // in its graph
  double error;
  Parts parts;
  Cause cause;
  std::string detail;
};

struct OutputReport {
  std::string name;
  Fidelity fidelity;
};

struct Comparison {
  std::size_t samples;
  std::vector<OutputReport> outputs;
  std::optional<std::pair<double, double>> accuracy;  // of each model's first output
  std::vector<Finding> findings;                      // the worst first
  std::vector<std::string> notices;
};

/// `labels` is an .npy of integers, with one for each row of the first output, sample after sample; a negative one is
/// passed over. Throws std::invalid_argument.
Comparison compare(const Model& reference, const Model& other, const std::filesystem::path& data,
                   const std::optional<std::filesystem::path>& labels, const Context& context);

}  // namespace qtune::quantize
