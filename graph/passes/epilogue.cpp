#include "graph/passes/epilogue.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <utility>

namespace qtune {
namespace {

/// Tells a bias from a residual, which has the same shape when there is one row.
bool is_parameter(const Tensor& tensor) { return tensor.constant || tensor.from_inputs; }

std::string other_input(const Node& node, const std::string& name) { return node.input(node.input(0) == name ? 1 : 0); }

/// Whether each of the bias's scales is the product of the operands', to the rounding of whoever computed it.
bool has_product_scale(const Graph& graph, const Match& match, const std::vector<double>& scales) {
  constexpr double kTolerance = 0x1p-22;
  const std::vector<double>& a = graph[match.a_scale].values;
  const std::vector<double>& w = graph[match.w_scale].values;
  if (a.empty() || w.empty() || scales.empty()) return false;
  const std::vector<std::int64_t> channels = offsets_of(match.w_channels);
  for (std::size_t c = 0; c < channels.size(); ++c) {
    const double product = a.front() * w[channels[c] % w.size()];
    if (!(std::abs(scales[c % scales.size()] - product) <= kTolerance * std::abs(product))) return false;
  }
  return true;
}

/// A float bias that is dequantized from int32 in the sum's own units joins the sum. With any other scale the
/// Dequantize stays in the graph, and its result is a float bias like another.
void prefer_integer_bias(const Graph& graph, Match& match) {
  if (!match.bias_i32.empty()) return;
  const auto bias = trace_operand(graph, match.bias_f32);
  if (!bias || graph[bias->data].element != Element::s32 || bias->blocked || !bias->transpositions.empty()) return;
  const std::vector<double>& scales = graph[bias->scale].values;
  if (scales.size() != 1 && std::ssize(scales) != elements_of(graph[match.bias_f32].shape.value_or(Extents{}))) return;
  if (!graph.is_zero(bias->zero) || !has_product_scale(graph, match, scales)) return;
  match.bias_i32 = bias->data;
  match.bias_f32.clear();
}

/// A node after the product, which might fold. Each function that takes a Follower updates the match and returns true,
/// or returns false.
struct Follower {
  const Graph& graph;
  const Output& output;
  const Node& node;
  Match& match;

  /// A MatMulInteger's sum stays s32 past its Cast, until the Mul gives it a scale.
  bool is_scaled() const { return match.workload.out != Type::s32; }

  bool is_past_scaling() const {
    return !match.bias_f32.empty() || steps::residual_of(match.workload.epilogue) ||
           match.workload.epilogue.has(steps::kClamp);
  }

  bool is_single(const std::string& name) const {
    return graph[name].is_single() && graph[name].shape->size() <= output.shape.size();
  }

  bool is_scale(const std::string& name) const {
    return graph[name].element == Element::f32 && (is_single(name) || is_per_channel(graph[name], output));
  }
};

bool fold_bias(const Follower& next, const std::string& name) {
  Match& match = next.match;
  const Tensor& bias = next.graph[name];
  if (!is_parameter(bias) || !is_per_channel(bias, next.output)) return false;
  if (!next.is_scaled()) {
    if (bias.element != Element::s32 || !match.bias_i32.empty()) return false;
    match.bias_i32 = name;
    return true;
  }
  if (!is_real(bias.element) || next.is_past_scaling()) return false;
  match.bias_f32 = name;
  prefer_integer_bias(next.graph, match);
  return true;
}

/// Whether two tensors of one shape have it only at these sizes, so that at others their sum broadcasts.
bool will_differ_in_shape(const Tensor& one, const Tensor& other) {
  for (std::size_t axis = 0; axis < one.shape->size(); ++axis) {
    const auto [lesser, greater] = std::minmax({one.variance_of(axis), other.variance_of(axis)});
    if ((*one.shape)[axis] == 1 && lesser == Variance::fixed && greater == Variance::open) return true;
  }
  return false;
}

/// A residual that is dequantized in a way that the arithmetic lacks keeps its Dequantize, and folds as f32.
bool fold_residual(const Follower& next, const std::string& name) {
  const Graph& graph = next.graph;
  Match& match = next.match;
  Epilogue& epilogue = match.workload.epilogue;
  if (!next.is_scaled() || steps::residual_of(epilogue) || epilogue.has(steps::kClamp) ||
      match.workload.is<BatchMatmul>())
    return false;
  if (graph[name].shape != next.output.shape || will_differ_in_shape(graph[name], graph[match.output])) return false;
  const TracedOperand traced = trace_operand(graph, name).value_or(TracedOperand{});
  const Type type = type_of(element_of(graph, traced)).value_or(Type::f32);
  const auto walk = walk_of(graph, traced);
  if (walk && is_8bit(type) && is_per_tensor(graph, traced) && is_real(graph[traced.scale].element)) {
    match.residual = {traced.data, *walk, name};
    match.residual_scale = traced.scale;
    match.residual_zero = traced.zero;
    epilogue.add(steps::residual_step(type));
  } else if (graph[name].element == Element::f32) {
    match.residual = {name, in_order(elements_of(next.output.shape)), name};
    epilogue.add(steps::kResidualF32);
  }
  return steps::residual_of(epilogue).has_value();
}

bool fold_add(const Follower& next) {
  const std::string name = other_input(next.node, next.match.output);
  return next.node.inputs.size() == 2 && (fold_bias(next, name) || fold_residual(next, name));
}

bool fold_mul(const Follower& next) {
  Match& match = next.match;
  const std::string factor = other_input(next.node, match.output);
  const bool has_room = match.a_scale.empty() && !match.quantizes_a;
  if (!has_room || next.is_past_scaling() || !next.is_scale(factor)) return false;

  // The two scales come as one product, or in a Mul each, or multiplied beforehand.
  std::string a = match.w_scale;
  std::string w = factor;
  const Node* product = next.graph.producer(factor);
  if (a.empty() && product != nullptr && product->op == "Mul" && next.is_scale(product->input(0)) &&
      next.is_scale(product->input(1)) && (next.is_single(product->input(0)) || next.is_single(product->input(1)))) {
    a = product->input(0);
    w = product->input(1);
  }
  if (!a.empty() && next.is_single(w) && (!next.is_single(a) || !next.graph[w].constant)) std::swap(a, w);
  if (!a.empty() && !next.is_single(a)) return false;
  match.a_scale = a;
  match.w_scale = w;
  match.workload.out = Type::f32;
  return true;
}

bool fold_cast(const Follower& next) {
  const auto to = static_cast<Element>(next.node.attribute("to", 0));
  Type& out = next.match.workload.out;
  if (out == Type::f32 && to == Element::f16) {
    out = Type::f16;
    return true;
  }
  return to == Element::f32 && out != Type::f16;
}

/// A second clamp narrows the first.
bool clamp(const Follower& next, double lo, double hi) {
  if (!next.is_scaled() || !(lo <= hi)) return false;
  Match& match = next.match;
  match.lo = std::clamp(match.lo, static_cast<float>(lo), static_cast<float>(hi));
  match.hi = std::clamp(match.hi, static_cast<float>(lo), static_cast<float>(hi));
  match.workload.epilogue.add(steps::kClamp);
  return true;
}

bool fold_relu(const Follower& next) { return clamp(next, 0, HUGE_VAL); }

/// The bounds were attributes until opset 11. One that is not a constant counts as NaN, which does not fold.
bool fold_clip(const Follower& next) {
  const auto bound = [&](std::size_t position, const char* attribute, double open) {
    const std::string& name = next.node.input(position);
    if (name.empty()) return next.node.attribute(attribute, open);
    return next.graph[name].values.size() == 1 ? next.graph[name].values.front() : std::nan("");
  };
  return clamp(next, bound(1, "min", -HUGE_VAL), bound(2, "max", HUGE_VAL));
}

/// PyTorch's newer exporter writes Relu6 as Relu and Min.
bool fold_min_or_max(const Follower& next) {
  const std::string name = other_input(next.node, next.match.output);
  const std::vector<double>& bound = next.graph[name].values;
  if (next.node.inputs.size() != 2 || bound.size() != 1 || !next.is_single(name)) return false;
  return next.node.op == "Min" ? clamp(next, -HUGE_VAL, bound[0]) : clamp(next, bound[0], HUGE_VAL);
}

bool fold_quantize(const Follower& next) {
  const Node& node = next.node;
  const Tensor& scale = next.graph[node.input(1)];
  if (!next.is_scaled() || node.input(0) != next.match.output) return false;
  if (!scale.is_single() || !is_real(scale.element) || (!scale.values.empty() && !(scale.values[0] > 0))) return false;
  const auto declared = static_cast<Element>(node.attribute("output_dtype", 0));
  Element element = declared == Element::unknown ? Element::u8 : declared;
  if (!node.input(2).empty()) element = next.graph[node.input(2)].element;
  if (element != Element::s8 && element != Element::u8) return false;
  next.match.out_scale = node.input(1);
  next.match.out_zero = node.input(2);
  next.match.workload.out = *type_of(element);
  return true;
}

const std::map<std::string, bool (*)(const Follower&)> kFolds{
    {"Add", fold_add},
    {"Sum", fold_add},
    {"Mul", fold_mul},
    {"Cast", fold_cast},
    {"Relu", fold_relu},
    {"Clip", fold_clip},
    {"Min", fold_min_or_max},
    {"Max", fold_min_or_max},
    {"QuantizeLinear", fold_quantize},
    {"Identity", [](const Follower&) { return true; }},
};

}  // namespace

bool is_per_channel(const Tensor& tensor, const Output& output) {
  if (!tensor.shape) return false;
  const Extents& shape = *tensor.shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1 && tensor.variance_of(axis) != Variance::fixed) return false;
  }
  if (shape.size() > output.shape.size() || elements_of(shape) != output.channels) return false;
  if (output.channels == 1) return output.has_fixed_channels;
  return shape.size() > output.inner_axes && shape[shape.size() - 1 - output.inner_axes] == output.channels;
}

void fold_epilogue(const Graph& graph, const Output& output, Match& match) {
  prefer_integer_bias(graph, match);
  Match longer = match;
  bool awaits_scale = false;  // no workload ends at a Cast of the sum
  for (int length = 0; length < kLongestTrace && !is_8bit(longer.workload.out); ++length) {
    const auto id = graph.sole_consumer(longer.output);
    if (!id) break;
    const Node& node = graph.nodes[*id];
    const Type before = longer.workload.out;
    const auto fold = kFolds.find(node.op);
    if (fold == kFolds.end() || !fold->second({graph, output, node, longer})) break;
    longer.nodes.push_back(*id);
    longer.output = node.output();
    awaits_scale = longer.workload.out == Type::s32 && (awaits_scale || node.op == "Cast");
    if (!awaits_scale) match = longer;
    if (before == Type::f32 && longer.workload.out == Type::f16) break;  // it rounds, as a Quantize does
  }
  if (!match.bias_i32.empty()) match.workload.epilogue.add(steps::kBiasI32);
  if (!match.bias_f32.empty()) match.workload.epilogue.add(steps::kBiasF32);
}

std::vector<std::string> epilogue_parameters(const Graph& graph, std::string output) {
  std::vector<std::string> names;
  for (int length = 0; length < kLongestTrace; ++length) {
    const auto id = graph.sole_consumer(output);
    if (!id || !kFolds.contains(graph.nodes[*id].op)) break;
    const Node& node = graph.nodes[*id];
    for (const std::string& name : node.inputs) {
      if (name == output) continue;
      const auto traced = trace_operand(graph, name);
      std::ranges::move(traced ? tensors_of(*traced) : std::vector{name}, std::back_inserter(names));
    }
    output = node.output();
  }
  return names;
}

}  // namespace qtune
