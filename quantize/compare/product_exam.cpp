#include "quantize/compare/product_exam.h"

#include <algorithm>
#include <cmath>

namespace qtune::quantize {

Array rectified(Array values, const Quantized& quantized) {
  const float top = 255 * floats(quantized.steps)[0];
  if (!quantized.zeros.shape.empty() ||
      floats(quantized.zeros)[0] != (quantized.element == Element::s8 ? -128.0F : 0.0F))
    return values;
  for (float& value : floats(values)) value = std::clamp(value, 0.0F, std::abs(top - 6) < 0.06F ? 6 : HUGE_VALF);
  return values;
}

ProductExam::ProductExam(const Subject& subject, const ProductNode& product, const Counterparts& counterparts,
                         bool lacks_rectifiers)
    : evidence{subject.graph.nodes[product.node].label(), product.node},
      subject_(subject),
      product_(product),
      multiply_(float_op_of(product), subject.graph.nodes[product.node]),
      lacks_rectifiers_(lacks_rectifiers) {
  if (!subject.has_weights(product) || product.w.data.empty()) return;
  auto [quantized, truth] = read_weights(subject, product);
  const Extents& shape = quantized.integers.shape;
  if (shape.size() < 2 || (product.kind == Kind::matmul && shape.size() > 2)) return;
  const WeightAxes axes(float_op_of(product), subject.graph.nodes[product.node], shape);
  std::optional<Array> theirs = counterparts.truth_of(quantized, axes, !product.w.scale.empty(), evidence.weights);
  if (!truth) truth = std::move(theirs);
  is_unpaired_ = !truth;

  Weights& weights = weights_.emplace();
  if (truth) {
    weigh(quantized, *truth, axes, evidence.weights);
    weights.error = minus(*truth, quantized.restored());
  }
  weights.truth = truth ? std::move(*truth) : quantized.restored();
  weights.channel_steps.resize(axes.outputs());
  axes.each([&, steps = floats(quantized.steps)](std::int64_t at, std::int64_t, std::int64_t out) {
    weights.channel_steps[out] = steps[steps.size() == 1 ? 0 : at];
  });
  if (quantized.element == Element::s8)
    evidence.unsafe_share = weights.saturation.emplace(quantized, axes).unsafe_share();
}

void ProductExam::ask(Probe& probe) const {
  probe.ask(subject_.graph, product_.a);
  if (!weights_) probe.ask(subject_.graph, product_.w);
  for (const std::string& name : {product_.bias_i32, product_.out_scale, product_.out_zero}) probe.ask(name);
}

OperandValues ProductExam::read(const TracedOperand& operand, bool quantizes, const Probe& probe) const {
  OperandValues values = read_operand(subject_.graph, operand, quantizes, probe);
  if (values.original && lacks_rectifiers_) values.original = rectified(std::move(*values.original), values.quantized);
  return values;
}

void ProductExam::add(const Probe& probe) {
  const OperandValues a = read(product_.a, product_.quantizes_a, probe);
  const std::optional<OperandValues> second = weights_ ? std::nullopt : std::optional(read(product_.w, false, probe));
  const Array first_truth = a.original ? *a.original : a.quantized.restored();
  const Array second_truth = !second ? Array() : second->original ? *second->original : second->quantized.restored();
  const Array& w = weights_ ? weights_->truth : second_truth;
  Array result = multiply_(first_truth, w);
  evidence.signal = evidence.activations[0].signal = evidence.activations[1].signal = evidence.signal + energy(result);

  if (a.original) {
    evidence.activations[0].add(first_truth, a.quantized, channel_axis(), [&](const Array& one, const Array& other) {
      return multiply_.energy_of(minus(one, other), w);
    });
  }
  if (second && second->original) {
    evidence.activations[1].add(w, second->quantized, -1, [&](const Array& one, const Array& other) {
      return multiply_.energy_of(first_truth, minus(one, other));
    });
  }
  if (!weights_) return add_output(std::move(result), 0, probe);
  if (!weights_->error.bytes.empty()) evidence.weights.error += multiply_.energy_of(first_truth, weights_->error);
  if (weights_->saturation && a.quantized.element == Element::u8) {
    const Channels inputs(first_truth.shape, channel_axis());
    const Channels outputs(result.shape, channel_axis());
    const double kept =
        product_.kind == Kind::convolution ? static_cast<double>(outputs.inner) / static_cast<double>(inputs.inner) : 1;
    evidence.saturation += kept * weights_->saturation->energy_with(a.quantized, channel_axis());
  }
  add_output(std::move(result), floats(a.quantized.steps)[0], probe);
}

/// An operator that quantizes its own result.
void ProductExam::add_output(Array result, float a_step, const Probe& probe) {
  if (product_.out_scale.empty()) return;
  if (const std::vector<double> bias = values_of(probe[product_.bias_i32]); weights_ && !bias.empty()) {
    Channels(result.shape, channel_axis()).each([&, values = floats(result)](std::int64_t at, std::int64_t c) {
      values[at] += static_cast<float>(bias[c % std::ssize(bias)]) * a_step * weights_->channel_steps[c];
    });
  }
  const Quantized quantized = quantize_statically(result, probe[product_.out_scale], probe[product_.out_zero]);
  if (lacks_rectifiers_) result = rectified(std::move(result), quantized);
  evidence.activations[2].signal += energy(result);
  evidence.activations[2].add(result, quantized, channel_axis(), squared_distance);
}

}  // namespace qtune::quantize
