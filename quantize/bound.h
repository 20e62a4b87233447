// The relative error that a float model's outputs can bear, for a user who names none.
#pragma once

#include "quantize/fidelity.h"
#include "quantize/observe.h"

namespace qtune::quantize {

class DefaultBound {
 public:
  DefaultBound(const Model& model, const Samples& samples, const Context& context);

  /// For errors with that Fidelity::emphasis.
  double operator()(double emphasis) const;

 private:
  struct Output {
    Fidelity itself;
    std::vector<double> margins;  // of a classifier: between each row's two best
  };

  std::map<std::size_t, Output> outputs_;
};

}  // namespace qtune::quantize
