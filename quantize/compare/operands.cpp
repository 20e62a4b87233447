#include "quantize/compare/operands.h"

#include "quantize/histogram.h"

namespace qtune::quantize {
namespace {

/// `body(position, step, zero)`.
template <class Body>
void each_element(const Quantized& tensor, std::size_t count, const Body& body) {
  const std::span<const float> steps = floats(tensor.steps);
  const std::span<const float> zeros = floats(tensor.zeros);
  if (steps.size() == 1 && zeros.size() == 1) {
    for (std::size_t i = 0; i < count; ++i) body(i, steps[0], zeros[0]);
  } else {
    for (std::size_t i = 0; i < count; ++i) body(i, steps[steps.size() == 1 ? 0 : i], zeros[zeros.size() == 1 ? 0 : i]);
  }
}

Array expanded(const Array& vector, float absent, const Extents& shape, std::int64_t axis) {
  const Array values = vector.bytes.empty() ? array_of({}, {&absent, 1}) : as_floats(vector);
  const std::span<const float> from = floats(values);
  if (std::ranges::count(from, from[0]) == std::ssize(from)) return array_of({}, from.first(1));
  Array all = zeros(shape);
  Channels(shape, axis).each([&, to = floats(all)](std::int64_t at, std::int64_t c) {
    to[at] = from[c % std::ssize(from)];
  });
  return all;
}

Array oriented(Array values, const TracedOperand& operand, const Probe& probe) {
  if (values.shape.empty()) return values;
  for (const auto& [input, permutation] : operand.transpositions) {
    values.shape = probe.shape_of(input);
    values = transposed(values, permutation);
  }
  const bool node_transposes = !operand.transpositions.empty() && operand.transpositions.back().input == operand.input;
  if (!node_transposes) values.shape = probe.shape_of(operand.input);
  return values;
}

}  // namespace

void Probe::ask(const std::string& tensor, bool shape_only) {
  if (!tensor.empty() && positions_.try_emplace({tensor, shape_only}, questions_.size()).second)
    questions_.push_back({tensor, shape_only});
}

void Probe::ask(const Graph& graph, const TracedOperand& operand) {
  for (const std::string& name : {operand.data.empty() ? operand.input : operand.data, operand.scale, operand.zero,
                                  source_of(graph, operand.data)}) {
    ask(name);
  }
  ask(operand.input, /*shape_only=*/true);
  for (const Transposition& each : operand.transpositions) ask(each.input, /*shape_only=*/true);
}

const Array& Probe::operator[](const std::string& tensor) const {
  static const Array kLeftOut;
  return tensor.empty() ? kLeftOut : answers_[positions_.at({tensor, false})];
}

Extents Probe::shape_of(const std::string& tensor) const {
  const std::vector<double> extents = values_of(answers_[positions_.at({tensor, true})]);
  return {extents.begin(), extents.end()};
}

std::string source_of(const Graph& graph, const std::string& integers) {
  const Node* const node = graph.producer(integers);
  return node != nullptr && (node->op == "QuantizeLinear" || node->op == "DynamicQuantizeLinear") ? node->input(0) : "";
}

Array Quantized::restored() const {
  Array result = integers;
  const std::span<float> values = floats(result);
  each_element(*this, values.size(),
               [&](std::size_t i, float step, float zero) { values[i] = (values[i] - zero) * step; });
  return result;
}

Array Quantized::clipped(Array values) const {
  const float lowest = element == Element::s8 ? -128 : 0;
  const std::span<float> all = floats(values);
  each_element(*this, all.size(), [&](std::size_t i, float step, float zero) {
    all[i] = std::max(std::min(all[i], (lowest + 255 - zero) * step), (lowest - zero) * step);
  });
  return values;
}

Quantized quantized_of(Array integers, const Array& scale, const Array& zero, std::int64_t axis) {
  const Extents shape = integers.shape;
  return {integers.element, as_floats(std::move(integers)), expanded(scale, 1, shape, axis),
          expanded(zero, 0, shape, axis)};
}

Quantized quantize_statically(const Array& values, const Array& scale, const Array& zero) {
  Quantized result = quantized_of(values, scale, zero, 0);
  result.element = zero.bytes.empty() ? Element::u8 : zero.element;
  result.integers = result.clipped(std::move(result.integers));
  const std::span<float> all = floats(result.integers);
  each_element(result, all.size(),
               [&](std::size_t i, float step, float offset) { all[i] = round_to_even(all[i] / step) + offset; });
  return result;
}

Quantized quantize_dynamically(const Array& values) {
  Histogram histogram;
  if (is_finite(values)) histogram.add(floats(values));
  const ValueGrid grid = histogram.grid(histogram.largest(), /*asymmetric=*/true);
  return quantize_statically(values, array_of({}, {&grid.scale, 1}), {Element::u8, {}, {static_cast<char>(grid.zero)}});
}

OperandValues read_operand(const Graph& graph, const TracedOperand& operand, bool quantizes, const Probe& probe) {
  const Array& data = probe[operand.data.empty() ? operand.input : operand.data];
  const std::string source = quantizes ? operand.data : source_of(graph, operand.data);
  OperandValues values{quantizes
                           ? quantize_dynamically(as_floats(data))
                           : quantized_of(data, probe[operand.scale], probe[operand.zero], operand.axis.value_or(0))};
  if (!source.empty()) values.original = oriented(as_floats(probe[source]), operand, probe);
  for (Array* array : {&values.quantized.integers, &values.quantized.steps, &values.quantized.zeros}) {
    *array = oriented(std::move(*array), operand, probe);
  }
  return values;
}

}  // namespace qtune::quantize
