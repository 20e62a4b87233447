// The values of a product's operands, as floats in the order in which it reads them.
#pragma once

#include "quantize/compare/subject.h"

namespace qtune::quantize {

/// What is asked of a model in one run, and then its answers.
class Probe {
 public:
  /// An empty name stands for a tensor that is left out, whose answer has no bytes.
  void ask(const std::string& tensor, bool shape_only = false);

  /// The operand's integers and quantization, and the floats from which the graph made them, if it did.
  void ask(const Graph& graph, const TracedOperand& operand);

  const std::vector<Question>& questions() const { return questions_; }
  void take(std::vector<Array> answers) { answers_ = std::move(answers); }

  const Array& operator[](const std::string& tensor) const;
  Extents shape_of(const std::string& tensor) const;

 private:
  std::vector<Question> questions_;
  std::map<std::pair<std::string, bool>, std::size_t> positions_;
  std::vector<Array> answers_;
};

/// The input of the QuantizeLinear or DynamicQuantizeLinear that writes the tensor, or else an empty name.
std::string source_of(const Graph& graph, const std::string& integers);

struct Quantized {
  Element element = Element::f32;
  Array integers;  // as floats
  Array steps;     // one, or one for each element
  Array zeros;     // likewise

  Array restored() const;

  /// Within the range that the integers cover.
  Array clipped(Array values) const;
};

/// In the order in which the tensors lie. A scale that is left out is 1.
Quantized quantized_of(Array integers, const Array& scale, const Array& zero, std::int64_t axis);

/// As QuantizeLinear does, with one scale; and as DynamicQuantizeLinear does.
Quantized quantize_statically(const Array& values, const Array& scale, const Array& zero);
Quantized quantize_dynamically(const Array& values);

struct OperandValues {
  Quantized quantized;            // of a float operand, its values with a step of 1
  std::optional<Array> original;  // before the graph quantized it
};

/// `quantizes` says that the operand is float, and the node quantizes it.
OperandValues read_operand(const Graph& graph, const TracedOperand& operand, bool quantizes, const Probe& probe);

}  // namespace qtune::quantize
