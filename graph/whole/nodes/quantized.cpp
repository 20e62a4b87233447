// Quantizing, dequantizing, and ONNX Runtime's operators on integers that are no products.
#include "graph/whole/nodes/site.h"

namespace qtune::whole {
namespace {

/// A scale or a zero point, so that it broadcasts over the tensor. Null if it is left out.
Ref parameter(const NodeSite& site, std::size_t position) {
  const Ref x = site.input(0);
  const Ref given = site.optional(position);
  if (given == nullptr) return nullptr;
  if (given->elements() == 1) return reshape(given, {});
  const std::size_t axis = site.axis_attribute(1, x->rank());
  const auto block = static_cast<std::int64_t>(site.node.attribute("block_size", 0));
  if (block <= 0) return along(given, axis, x->rank());
  return gather(given, div(site.flow.iota(1, 0, x->shape[axis]), site.flow.integer(block)), axis);
}

Results quantize_node(const NodeSite& site) {
  site.input(1);
  return {quantize(site.input(0), parameter(site, 1), parameter(site, 2), site.output_type())};
}

Results dequantize_node(const NodeSite& site) {
  site.input(1);
  return {dequantize(site.input(0), parameter(site, 1), parameter(site, 2))};
}

/// A tensor that is followed by its scale and its zero point.
Ref dequantized(const NodeSite& site, std::size_t position) {
  return dequantize(site.input(position), site.input(position + 1), site.optional(position + 2));
}

/// Runs the operator for floats on those inputs, and quantizes its result with the inputs at `scale`.
Results requantized(const NodeSite& site, const std::string& op, std::vector<Ref> inputs, std::size_t scale) {
  NodeSite in_floats = site;
  in_floats.stand_ins = std::move(inputs);
  const Ref result = (*lowering_of(op))(in_floats).front();
  return {quantize(result, site.input(scale), site.optional(scale + 1), site.output_type())};
}

Lowering on_one(const std::string& op) {
  return [op](const NodeSite& site) { return requantized(site, op, {dequantized(site, 0)}, 3); };
}

Lowering on_two(const std::string& op) {
  return [op](const NodeSite& site) { return requantized(site, op, {dequantized(site, 0), dequantized(site, 3)}, 6); };
}

Results concat_node(const NodeSite& site) {
  std::vector<Ref> parts;
  for (std::size_t position = 2; position < site.input_count(); position += 3)
    parts.push_back(dequantized(site, position));
  return requantized(site, "Concat", parts, 0);
}

Results where_node(const NodeSite& site) {
  return requantized(site, "Where", {site.input(0), dequantized(site, 1), dequantized(site, 4)}, 7);
}

/// The range of each row comes first, so that the kernel which computes the rows finds it on its way.
std::pair<Ref, Ref> range_of(Ref tensor) {
  constexpr std::int64_t kShortestRow = 16;
  const Ref lying = transpose(tensor, tensor->order);
  std::int64_t length = 1;
  for (auto extent = lying->shape.rbegin(); extent != lying->shape.rend() && length < kShortestRow; ++extent) {
    length *= *extent;
  }
  const Ref in_rows = reshape(lying, {tensor->elements() / length, length});
  const Ref lows = reduce(Op::least, in_rows, {1});
  const Ref highs = reduce(Op::greatest, in_rows, {1});
  if (lows != highs) tensor->flow->set_companion(lows, highs);
  const auto of_all = [](Op op, Ref rows) { return reshape(reduce(op, reshape(rows, {rows->elements()}), {0}), {}); };
  return {of_all(Op::least, lows), of_all(Op::greatest, highs)};
}

}  // namespace

Results quantize_dynamically(Ref tensor) {
  Flow& flow = *tensor->flow;
  const auto [least, greatest] = range_of(tensor);
  const Ref lo = apply(Op::min, {least, flow.literal(0)});
  const Ref hi = apply(Op::max, {greatest, flow.literal(0)});
  const Ref scale = select(equal(lo, hi), flow.literal(1), div(sub(hi, lo), flow.literal(255)));
  const Ref zero = quantize(apply(Op::neg, {lo}), scale, nullptr, Type::u8);
  flow.set_companion(scale, zero);
  flow.set_companion(zero, scale);
  return {quantize(tensor, scale, zero, Type::u8), scale, zero};
}

Lowerings quantized_lowerings() {
  return {
      {"QuantizeLinear", quantize_node},
      {"DequantizeLinear", dequantize_node},
      {"DynamicQuantizeLinear", [](const NodeSite& site) { return quantize_dynamically(site.input(0)); }},
      {"QLinearAdd", on_two("Add")},
      {"QLinearMul", on_two("Mul")},
      {"QLinearSigmoid", on_one("Sigmoid")},
      {"QLinearLeakyRelu", on_one("LeakyRelu")},
      {"QLinearSoftmax", on_one("Softmax")},
      {"QLinearAveragePool", on_one("AveragePool")},
      {"QLinearGlobalAveragePool", on_one("GlobalAveragePool")},
      {"QLinearReduceMean", on_one("ReduceMean")},
      {"QLinearConcat", concat_node},
      {"QLinearWhere", where_node},
  };
}

}  // namespace qtune::whole
