// Holds a quantized model against the float one, on samples that calibration has not seen.
#pragma once

#include "quantize/fidelity.h"
#include "quantize/observe.h"
#include "quantize/sites.h"

namespace qtune::quantize {

class Guard {
 public:
  /// Keeps the float model's outputs. The model may be rewritten afterwards.
  Guard(const Model& model, Samples held_out, const Context& context);

  std::size_t samples() const { return samples_.size(); }

  using Writer = std::function<Skeleton(const Sites&)>;

  /// The error to allow, given the Fidelity::emphasis of the model with every site in int8.
  using Bound = std::function<double(double emphasis)>;

  struct Verdict {
    double bound;
    double first_error;                                 // with every site in int8
    double error;                                       // of the worst output
    std::vector<std::pair<NodeId, double>> left_float;  // with the error that each gives alone; the most harmful first
  };

  /// Leaves in float as few of the most harmful sites as brings the error within the bound. If nothing short of all of
  /// them does, one stays in int8 and the error is past the bound.
  Verdict enforce(const Sites& sites, const Bound& bound_for, const Writer& write) const;

 private:
  struct Errors {
    double overall = 0;
    double emphasis = 0;
    std::vector<double> by_sample;  // squared and absolute
  };

  Errors measure(const Skeleton& skeleton, const std::vector<std::size_t>& positions, std::string_view stage) const;

  const Model& model_;
  Samples samples_;
  const Context& context_;
  std::vector<std::vector<Array>> expected_;
  std::vector<std::size_t> outputs_;
};

}  // namespace qtune::quantize
