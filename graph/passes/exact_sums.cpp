#include "graph/passes/exact_sums.h"

#include <algorithm>
#include <map>
#include <string>

#include "graph/editor.h"

namespace qtune::importer {
namespace {

struct Positions {
  std::size_t w;
  std::size_t w_zero;
};

const std::map<std::string, Positions> kIntegerOperators{
    {"MatMulInteger", {1, 3}},        {"QLinearMatMul", {3, 5}}, {"ConvInteger", {1, 3}},
    {"QLinearConv", {3, 5}},          {"QGemm", {3, 5}},         {"MatMulIntegerToFloat", {1, 5}},
    {"DynamicQuantizeMatMul", {1, 3}}};

std::string to_unsigned(Editor& editor, const std::string& name) {
  std::string middle = editor.constant({Element::u8, {}, "\x80"});
  if (name.empty()) return middle;
  const std::string sum = editor.add({"Add", {editor.cast(name, Element::s32), editor.cast(middle, Element::s32)}});
  return editor.cast(sum, Element::u8);
}

Draft projection_of(Draft attention, const std::string& output) {
  attention.inputs.resize(9);
  Draft projection{.op = "MatMulIntegerToFloat", .outputs = {output}, .domain = kMicrosoft};
  for (const int i : {0, 1, 3, 4, 6, 7, 2}) projection.inputs.push_back(attention.inputs[i]);
  return projection;
}

/// ONNX Runtime's ConvInteger takes one zero point for all filters. Each filter's is subtracted afterwards, times the
/// sum of the activations in its window.
void add_with_channel_zero_points(Editor& editor, const Draft& node, Element w, std::size_t rank) {
  const auto convolve = [&](const std::string& weights) {
    return editor.add({.op = node.op,
                       .inputs = {node.inputs[0], weights, node.inputs[2]},
                       .attributes = node.attributes,
                       .like = node.like});
  };
  const std::string one = editor.cast(editor.integers({1}), w);
  const std::string windows = convolve(editor.add({"Expand", {one, editor.add({"Shape", {node.inputs[1]}})}}));
  Extents by_filter(rank - 1, 1);
  by_filter.front() = -1;
  const std::string zeros =
      editor.add({"Reshape", {editor.cast(node.inputs[3], Element::s32), editor.integers(by_filter)}});
  const std::string excess = editor.add({"Mul", {windows, zeros}});
  editor.add({.op = "Sub", .inputs = {convolve(node.inputs[1]), excess}, .outputs = node.outputs});
}

}  // namespace

bool avoid_saturation(Editor& editor, Draft& node, Element a, Element w) {
  const auto at = kIntegerOperators.find(node.op);
  const bool is_unsigned = a == Element::u8 || node.op == "DynamicQuantizeMatMul";
  if (at == kIntegerOperators.end() || !is_unsigned || w != Element::s8) return false;
  node.inputs.resize(std::max(node.inputs.size(), at->second.w_zero + 1));
  for (const std::size_t i : {at->second.w, at->second.w_zero}) node.inputs[i] = to_unsigned(editor, node.inputs[i]);
  return true;
}

void add_exactly(Editor& editor, Draft node, Match& match) {
  expose_quantization(editor, match);
  if (node.op == "QAttention") {
    editor.add(node);
    node = projection_of(node, match.output = editor.fresh_name());
  }
  const auto element = [](Type type) { return type == Type::u8 ? Element::u8 : Element::s8; };
  const Element given = element(match.workload.w);
  const Element w = avoid_saturation(editor, node, element(match.workload.a), given) ? Element::u8 : given;
  if (node.op == "ConvInteger" && match.workload.w_zero == ZeroPoint::channel) {
    add_with_channel_zero_points(editor, node, w, match.output_shape.size());
  } else {
    editor.add(node);
  }
}

Skeleton with_exact_sums(const Skeleton& skeleton, std::vector<Match>& matches) {
  Editor editor(skeleton);
  auto match = matches.begin();
  for (NodeId id = 0; id < editor.node_count(); ++id) {
    if (match != matches.end() && match->nodes.front() == id) {
      add_exactly(editor, editor.draft_of(id), *match++);
    } else {
      editor.add(editor.draft_of(id));
    }
  }
  return editor.result();
}

void expose_quantization(Editor& editor, Match& match) {
  if (!match.quantizes_a) return;
  match.a_scale = editor.fresh_name();
  match.a_zero = editor.fresh_name();
  match.a.tensor = editor.add({.op = "DynamicQuantizeLinear",
                               .inputs = {match.a.tensor},
                               .outputs = {editor.fresh_name(), match.a_scale, match.a_zero}});
  match.quantizes_a = false;
}

}  // namespace qtune::importer
