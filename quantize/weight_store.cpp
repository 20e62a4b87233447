#include "quantize/writer.h"

namespace qtune::quantize {

const WeightStore::Stored& WeightStore::find(Editor& editor, const std::string& weights, std::int64_t form,
                                             const std::function<QuantizedWeights()>& make) {
  const auto [entry, is_new] = stored_.try_emplace({weights, form});
  if (is_new) {
    QuantizedWeights made = make();
    entry->second = {editor.weight(model_, weights + "/int8", std::move(made.integers)), std::move(made.scales)};
  }
  editor.reuse(model_, entry->second.integers);
  return entry->second;
}

const WeightStore::Stored& WeightStore::plain(Editor& editor, const std::string& weights, std::int64_t axis) {
  return find(editor, weights, axis, [&] {
    return preferred_.contains(weights) ? std::move(preferred_.at(weights))
                                        : quantize_weights(model_.weights.at(weights), axis, rule_);
  });
}

const WeightStore::Stored& WeightStore::matrix(Editor& editor, const std::string& weights, bool transpose) {
  return find(editor, weights, transpose ? -2 : -1, [&] {
    const Array& values = model_.weights.at(weights);
    return quantize_weights(transpose ? transposed(values, {}) : values, 1,
                            {rule_.per_channel, rule_.reduce_range, /*safe_pairs=*/true});
  });
}

std::string WeightStore::dequantized(Editor& editor, const Node& node) {
  const std::int64_t axis = WeightAxes(node.op, node, model_.weights.at(node.input(1)).shape).scale_axis();
  const auto& [integers, scales] = plain(editor, node.input(1), axis);
  const Array zero{Element::s8, scales.shape, std::string(elements_of(scales.shape), '\0')};
  Draft draft{"DequantizeLinear", {integers, editor.constant(scales), editor.constant(zero)}};
  if (rule_.per_channel) draft.attributes["axis"] = axis;
  return editor.add(draft);
}

}  // namespace qtune::quantize
