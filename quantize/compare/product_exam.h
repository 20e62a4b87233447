// The error that one quantized product adds by itself: each operand's error, multiplied by the other operand.
#pragma once

#include "quantize/bilinear.h"
#include "quantize/compare/pairing.h"
#include "quantize/compare/saturation.h"

namespace qtune::quantize {

/// Tools drop a Relu, or a Relu6, before a range that begins at 0 and clips as it would. Gives the values as it would
/// have left them.
Array rectified(Array values, const Quantized& quantized);

class ProductExam {
 public:
  /// `lacks_rectifiers` says that the model may have dropped some.
  ProductExam(const Subject& subject, const ProductNode& product, const Counterparts& counterparts,
              bool lacks_rectifiers);

  void ask(Probe& probe) const;
  void add(const Probe& probe);

  bool is_unpaired() const { return is_unpaired_; }

  Evidence evidence;

 private:
  struct Weights {
    Array truth;
    Array error;  // empty if it is not known
    std::vector<float> channel_steps;
    std::optional<Saturation> saturation;
  };

  OperandValues read(const TracedOperand& operand, bool quantizes, const Probe& probe) const;
  void add_output(Array result, float a_step, const Probe& probe);
  std::int64_t channel_axis() const { return product_.kind == Kind::matmul ? -1 : 1; }

  const Subject& subject_;
  const ProductNode& product_;
  Bilinear multiply_;
  bool lacks_rectifiers_;
  bool is_unpaired_ = false;
  std::optional<Weights> weights_;
};

}  // namespace qtune::quantize
