#include "quantize/guard/made_up.h"

#include <random>

#include "formats/onnx/probe.h"

namespace qtune::quantize {
namespace {

constexpr std::int64_t kMostElements = 1 << 26;

/// An open first axis is the batch.
std::optional<InputShapes> shapes_with(const Model& model, std::int64_t open_extent) {
  InputShapes shapes;
  for (const Declaration& input : model.inputs) {
    if (!input.dimensions || bytes_of(input.element) == 0) return std::nullopt;
    Extents& shape = shapes[input.name];
    for (const Dimension& dimension : *input.dimensions)
      shape.push_back(dimension.extent.value_or(shape.empty() ? 1 : open_extent));
    if (elements_of(shape) > kMostElements) return std::nullopt;
  }
  return shapes;
}

}  // namespace

std::optional<Reference> reference_on_made_up_inputs(const Model& model, const Context& context) {
  for (const std::int64_t open_extent : {32, 64}) {
    const std::optional<InputShapes> shapes = shapes_with(model, open_extent);
    if (!shapes) break;
    Arrays inputs = inputs_of_ones(model.graph, *shapes);
    std::mt19937 random(0);
    for (auto& [name, array] : inputs) {
      if (array.element != Element::f32) continue;
      for (float& value : floats(array)) value = std::uniform_real_distribution<float>(0.05F, 1)(random);
    }
    const Samples sample("made-up inputs", std::move(inputs), model);
    try {
      return Reference(model, sample, sample.only({}), {}, context);
    } catch (const std::invalid_argument&) {
      continue;  // it needs other sizes or other values
    }
  }
  return std::nullopt;
}

}  // namespace qtune::quantize
