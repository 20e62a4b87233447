// What one tensor of the quantized model must meet. docs/guides/quantize.md gives the metrics and their default bounds.
#pragma once

#include "quantize/guard/fidelity.h"
#include "quantize/guard/purpose.h"
#include "quantize/options.h"

namespace qtune::quantize {

/// All that is measured of one tensor, over some samples.
struct Measures {
  Fidelity fidelity;
  double row_losses = 0;  // summed, for Metric::cosine and Metric::perplexity
  double rows = 0;
};

struct Reading {
  double error = 0;
  double bound = 0;
  Metric metric = Metric::l2;
  std::string tensor;
  std::string part;  // of the tensor; empty for its main one

  /// Above 1, the bound is not met.
  double excess() const { return error == 0 ? 0 : error / bound; }
};

class Criterion {
 public:
  Criterion(std::string tensor, Guess guess, const Demand& demand);

  const std::string& tensor() const { return tensor_; }
  const Guess& guess() const { return guess_; }

  /// Learns the tensor's parts, their spreads and its classes' margins from the float model. Give it every sample that
  /// will be measured and more, and then call settle().
  void study(const Array& expected);
  void settle();

  /// The best classes' scores are often the noisiest. This takes how much so from the model with every node in int8.
  void weigh(const Measures& all_in_int8);

  void add(const Array& expected, const Array& actual, Measures& measures) const;

  /// Of the part that is nearest to its bound, or furthest past it.
  Reading read(const Measures& measures) const;

  /// The relative L2 error of the worst part.
  double largest_error(const Measures& measures) const;

  /// Grows with each sample that is added, by how much that one suffered.
  double total_harm(const Measures& measures) const;

 private:
  double default_bound(const Part& part) const;
  double changed_answers(const Fidelity& fidelity) const;

  std::string tensor_;
  Guess guess_;
  Demand demand_;
  Fidelity itself_;
  std::vector<Part> parts_;
  std::vector<double> margins_;  // between rows' two best classes
  double emphasis_ = 1;
};

}  // namespace qtune::quantize
