#include "deploy/onnxruntime/images.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "deploy/onnxruntime/format.h"

namespace qtune::ort {
namespace {

// clang-format off
const std::set<std::string> kElementwise{
    "Abs", "Add", "Cast", "Clip", "DequantizeLinear", "Elu", "Erf", "Gelu", "HardSigmoid", "HardSwish", "Identity",
    "LeakyRelu", "Max", "Min", "Mul", "Neg", "QLinearAdd", "QLinearLeakyRelu", "QLinearMul", "QLinearSigmoid",
    "QuantizeLinear", "Relu", "Sigmoid", "Softplus", "Sub", "Sum", "Tanh"};
// clang-format on

/// These would be upset by the lanes that fill up a block of channels, which may hold anything.
const std::set<std::string> kElementwiseInWholeBlocks{"Div", "DynamicQuantizeLinear"};

/// The permutation of `rank` axes that moves one.
Extents moving(std::int64_t rank, std::int64_t from, std::int64_t to) {
  Extents permutation(rank);
  std::iota(permutation.begin(), permutation.end(), 0);
  permutation.erase(permutation.begin() + from);
  permutation.insert(permutation.begin() + to, from);
  return permutation;
}

std::int64_t lanes_of(const ImageForm& form, std::int64_t block) { return (form.channels + block - 1) / block * block; }

/// NHWC images with `count` channels: the first that they have, and then their last again.
std::string with_channels(Editor& editor, const std::string& tensor, const ImageForm& form, std::int64_t count) {
  Extents picks(count);
  for (std::int64_t i = 0; i < count; ++i) picks[i] = std::min(i, form.channels - 1);
  return editor.add({"Gather", {tensor, editor.integers(picks)}, {{"axis", form.axes + 1}}});
}

/// An extent of 0 keeps the tensor's own.
std::string with_last_axes(Editor& editor, const std::string& tensor, const ImageForm& form, Extents last) {
  last.insert(last.begin(), form.axes + 1, 0);
  return editor.add({"Reshape", {tensor, editor.integers(last)}});
}

/// ONNX's inference loses the types after an operator of ONNX Runtime's own.
bool holds_8_bits(const Graph& graph, const std::string& tensor) {
  const Node* const node = graph.producer(tensor);
  if (node != nullptr && node->op.starts_with("QLinear")) return true;
  const bool has_zero_point = node != nullptr && node->op == "QuantizeLinear" && !node->input(2).empty();
  const Element element = graph[has_zero_point ? node->input(2) : tensor].element;
  return element == Element::s8 || element == Element::u8;
}

}  // namespace

Images::Images(Editor& editor, const Graph& graph, Layout layout) : editor_(editor), graph_(graph), layout_(layout) {}

std::string Images::to_nhwc(std::string tensor, Layout from, const ImageForm& form) {
  if (from == Layout::nhwc) return tensor;
  const std::int64_t block = block_of(from);
  tensor = editor_.add({"Transpose", {tensor}, {{"perm", moving(form.axes + (block == 0 ? 2 : 3), 1, form.axes + 1)}}});
  if (block == 0) return tensor;
  tensor = with_last_axes(editor_, tensor, form, {lanes_of(form, block)});
  return form.channels % block == 0 ? tensor : with_channels(editor_, tensor, form, form.channels);
}

std::string Images::from_nhwc(std::string tensor, Layout to, const ImageForm& form) {
  if (to == Layout::nhwc) return tensor;
  const std::int64_t block = block_of(to);
  if (block != 0) {
    if (form.channels % block != 0) tensor = with_channels(editor_, tensor, form, lanes_of(form, block));
    tensor = with_last_axes(editor_, tensor, form, {lanes_of(form, block) / block, block});
  }
  return editor_.add({"Transpose", {tensor}, {{"perm", moving(form.axes + (block == 0 ? 2 : 3), form.axes + 1, 1)}}});
}

std::string Images::twin_of(const std::string& tensor, const ImageForm& form) {
  if (form.layout == layout_) return tensor;
  if (twins_.contains(tensor) && twins_.at(tensor).form == form) return twins_.at(tensor).name;
  std::string name = from_nhwc(to_nhwc(tensor, form.layout, form), layout_, form);
  twins_.insert({tensor, {name, form, true}});
  return name;
}

std::string Images::add(Node node, const ImageForm& form) {
  if (form.layout == layout_) return editor_.add(node);
  const std::string tensor = std::exchange(node.outputs.front(), editor_.fresh_name());
  const Twin& twin = twins_[tensor] = {editor_.add(node), form};
  const std::string back = from_nhwc(to_nhwc(twin.name, layout_, form), form.layout, form);
  editor_.add({.op = "Identity", .inputs = {back}, .outputs = {tensor}});
  return twin.name;
}

const Images::Twin* Images::written_twin(const std::string& tensor) const {
  const auto twin = twins_.find(tensor);
  return twin == twins_.end() || twin->second.is_converted ? nullptr : &twin->second;
}

void Images::read_twins(Node& node) const {
  for (std::string& name : node.inputs) {
    if (twins_.contains(name)) name = twins_.at(name).name;
  }
}

bool Images::carry_elementwise(Node node) {
  const auto leader = std::ranges::find_if(node.inputs, [&](const auto& name) { return written_twin(name); });
  if (leader == node.inputs.end()) return false;
  const ImageForm form = twins_.at(*leader).form;
  const bool is_whole = block_of(layout_) == 0 || form.channels % block_of(layout_) == 0;
  if (!kElementwise.contains(node.op) && !(is_whole && kElementwiseInWholeBlocks.contains(node.op))) return false;
  const auto follows = [&](const std::string& name) {
    if (twins_.contains(name)) return twins_.at(name).form == form;
    return name.empty() || (graph_[name].is_single() && std::ssize(*graph_[name].shape) <= form.axes + 2);
  };
  if (!std::ranges::all_of(node.inputs, follows)) return false;

  if (node.op == "DequantizeLinear") {
    // ONNX Runtime keeps a node quantized only if a Dequantize comes right before it. So for readers in the model's
    // layout the integers are converted back, and dequantized again.
    const std::string twin = editor_.repeat(node, twins_.at(*leader).name);
    twins_[editor_.add(node)] = {twin, form};
  } else {
    read_twins(node);
    add(node, form);
  }
  return true;
}

bool Images::carry_concatenation(Node node) {
  if (layout_ != Layout::nhwc || (node.op != "Concat" && node.op != "QLinearConcat")) return false;
  // A QLinearConcat's inputs are a scale and a zero point, then each part with its own.
  const bool is_quantized = node.op != "Concat";
  std::vector<ImageForm> parts;
  for (std::size_t i = is_quantized ? 2 : 0; i < node.inputs.size(); i += is_quantized ? 3 : 1) {
    if (!twins_.contains(node.inputs[i])) return false;
    parts.push_back(twins_.at(node.inputs[i]).form);
  }
  if (parts.empty()) return false;
  ImageForm whole{.channels = 0, .axes = parts.front().axes};
  const double axis = node.attribute("axis", 0);
  if (axis != 1 && axis != static_cast<double>(-1 - whole.axes)) return false;
  for (const ImageForm& part : parts) whole.channels += part.channels;
  node.attributes["axis"] = whole.axes + 1;
  read_twins(node);
  add(node, whole);
  return true;
}

/// ONNX Runtime pools only integers in NHWC. Their maximum, dequantized, is that of the floats.
bool Images::carry_pooling(const Node& pool) {
  if (layout_ != Layout::nhwc || pool.op != "MaxPool" || pool.outputs.size() != 1) return false;
  if (written_twin(pool.input(0)) == nullptr) return false;
  const Node& source = *graph_.producer(pool.input(0));
  const std::vector<double>& scale = graph_[source.input(1)].values;
  const bool is_dequantized = source.op == "DequantizeLinear" && scale.size() == 1 && scale[0] > 0;
  const std::string integers = is_dequantized ? source.input(0) : pool.input(0);
  if (written_twin(integers) == nullptr || !holds_8_bits(graph_, integers)) return false;

  const Twin& twin = twins_.at(integers);
  Node pooled{
      .op = "NhwcMaxPool",
      .inputs = {twin.name},
      .attributes = pool.attributes_among({"auto_pad", "ceil_mode", "dilations", "kernel_shape", "pads", "strides"}),
      .outputs = pool.outputs,
      .domain = kMicrosoft};
  if (!is_dequantized) {
    add(pooled, twin.form);
    return true;
  }
  pooled.outputs = {editor_.fresh_name()};
  add(pooled, twin.form);
  Node dequantized{source.op, source.inputs, source.attributes, pool.outputs, source.domain, pool.name};
  dequantized.inputs.front() = pooled.output();
  return carry_elementwise(dequantized);
}

void Images::carry(const Node& node) {
  if (!carry_elementwise(node) && !carry_concatenation(node) && !carry_pooling(node)) editor_.add(node);
}

}  // namespace qtune::ort
