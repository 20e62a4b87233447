// The definition of a product's results, as plain loops. tasks/step.h has the stages of the epilogue.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "tasks/formula/elements.h"
#include "tasks/operators/shapes.h"

namespace qtune::products {
namespace {

template <class Element>
void store(Bytes& elements, std::int64_t index, Element value) {
  std::memcpy(&elements[index * sizeof value], &value, sizeof value);
}

Centered centered(const Operands& operands, const std::string& name, Type type, ZeroPoint zero) {
  if (zero == ZeroPoint::none) return {type, operands.bytes(name)};
  return {type, operands.bytes(name), operands.bytes(name + "_zero")};
}

Sums integer_sums(const Product& product, const Operands& operands) {
  const Centered a = centered(operands, "a", product.a, product.a_zero);
  const Centered w = centered(operands, "w", product.w, product.w_zero);
  return with_definition(
      product, [&](const auto& definition, const auto& shape) { return definition.sums(shape, product, a, w); });
}

/// Takes each sum through the epilogue, and stores it.
class Finisher {
 public:
  Finisher(const Product& product, const Operands& operands) : out_(product.out) {
    if (is_8bit(out_)) {
      out_zero_ = operands.scalar<int>("out_zero");
      const auto out_scale = operands.scalar<float>("out_scale");
      if (is_linear(product.epilogue) && product.formula.empty()) {
        unit_ = out_scale;
      } else {
        last_factor_ = 1 / out_scale;
      }
    }
    if (out_ != Type::s32) {
      a_scale_ = operands.scalar<float>("a_scale");
      w_scale_ = operands.elements<float>("w_scale");
    }
    for (const Step* step : product.epilogue.steps) steps_.emplace_back(step->stage, step->reference(operands, unit_));
    if (!product.formula.empty()) formula_.emplace(formula::parse(product.formula), operands);
  }

  void finish(Lane lane, std::uint32_t sum, Bytes& output) const {
    lane.sum = sum;
    apply(Stage::sum, lane);
    if (out_ == Type::s32) return store(output, lane.index, lane.sum);
    finish(lane, static_cast<float>(static_cast<std::int32_t>(lane.sum)), output);
  }

  void finish(Lane lane, float sum, Bytes& output) const {
    lane.real = sum;
    apply(Stage::factor, lane);
    apply(Stage::bias, lane);
    lane.real = std::fma(lane.real, a_scale_ * w_scale_[w_scale_.size() == 1 ? 0 : lane.channel] / unit_, lane.bias);
    apply(Stage::value, lane);
    if (formula_) lane.real = (*formula_)(lane.real, lane.index, lane.channel);

    lane.lo = is_8bit(out_) ? static_cast<float>(lowest_of(out_)) : -HUGE_VALF;
    lane.hi = is_8bit(out_) ? static_cast<float>(highest_of(out_)) : HUGE_VALF;
    apply(Stage::bounds, lane);
    if (is_8bit(out_)) return store(output, lane.index, quantize(lane));
    const float clamped = std::min(std::max(lane.real, lane.lo), lane.hi);  // NaN stays NaN
    if (out_ == Type::f16) return store(output, lane.index, to_half(clamped));
    store(output, lane.index, clamped);
  }

 private:
  void apply(Stage wanted, Lane& lane) const {
    for (const auto& [stage, function] : steps_) {
      if (stage == wanted) function(lane);
    }
  }

  std::uint8_t quantize(const Lane& lane) const {
    const auto zero = static_cast<float>(out_zero_);
    const float clamped =
        std::fmin(std::fmax(lane.real * last_factor_, lane.lo - zero), lane.hi - zero);  // NaN gives lo
    return static_cast<std::uint8_t>(static_cast<int>(std::nearbyint(clamped)) + out_zero_);
  }

  Type out_;
  int out_zero_ = 0;
  float unit_ = 1;         // by which the constants are divided
  float last_factor_ = 1;  // from that unit to the output's
  float a_scale_ = 1;
  std::span<const float> w_scale_;
  std::vector<std::pair<Stage, std::function<void(Lane&)>>> steps_;
  std::optional<formula::ElementFunction> formula_;
};

template <class Sum>
Bytes finish_all(const Product& product, const Operands& operands, const std::vector<Sum>& sums) {
  const Image image = output_image(product);
  const Finisher finisher(product, operands);
  Bytes output(sums.size() * bytes_of(product.out));
  for (std::int64_t row = 0; row < std::ssize(sums) / image.elements(); ++row) {
    for (std::int64_t channel = 0; channel < image.channels; ++channel) {
      const std::int64_t first = image.index_of(row, channel, 0);
      for (std::int64_t index = first; index < first + image.pixels() * image.block; index += image.block) {
        finisher.finish({index, row, channel}, sums[index], output);
      }
    }
  }
  return output;
}

}  // namespace

Bytes reference(const Product& product, const Operands& operands) {
  if (product.a == Type::f32) return finish_all(product, operands, float_sums(product, operands));
  return finish_all(product, operands, integer_sums(product, operands));
}

}  // namespace qtune::products
