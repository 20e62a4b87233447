#include "deploy/onnxruntime/rewrite.h"

#include <algorithm>
#include <map>
#include <utility>

#include "deploy/onnxruntime/attention.h"
#include "deploy/onnxruntime/images.h"
#include "deploy/onnxruntime/operands.h"
#include "graph/passes/exact_sums.h"
#include "graph/passes/fences.h"
#include "formats/onnx/inference.h"
#include "base/message.h"
#include "graph/passes/refusal.h"

namespace qtune::ort {
namespace {

using namespace importer;

class Rewriter {
 public:
  Rewriter(const Model& model, const Replacements& replacements)
      : editor(model.skeleton),
        images(editor, replacements.graph, replacements.layout),
        layout_(replacements.layout),
        graph_(replacements.graph) {
    for (Product& product : find_products(graph_)) products_.emplace(product.node, std::move(product));
  }

  /// Adds the match's operator, with the nodes that give it its inputs.
  void add(Match match, const Choice& choice, const std::string& output, const std::string& name) {
    const Product& product = products_.at(match.nodes.front());
    const bool quantizes_a = match.quantizes_a;
    expose_quantization(editor, match);
    Draft node{.op = operator_for(match.workload.out).name, .outputs = {output}, .domain = kDomain, .name = name};
    node.inputs = parameters_of(match);
    node.attributes["format"] = kFormat;
    node.attributes["device"] = choice.device;
    node.attributes["key"] = choice.key;
    node.attributes["schedule"] = choice.schedule;
    if (match.workload.epilogue.clamp) node.attributes.insert({{"lo", match.lo}, {"hi", match.hi}});
    if (match.workload.epilogue.residual) {
      node.inputs[slot::residual] = add_rearranged(editor, graph_, {match.residual.tensor, addend_of(match)});
    }
    const Route a{match.a.tensor, quantizes_a ? match.a.tensor : product.a.input};
    const Route w{match.w.tensor, product.w.input};
    if (std::holds_alternative<Convolution>(match.workload.shape)) return add_convolution(node, match, a, w);
    add_matmul(node, match, a, w);
  }

  /// Adds a node of the model that stays ONNX Runtime's.
  void keep(NodeId id) {
    if (const auto product = products_.find(id); product != products_.end()) {
      Draft node = editor.draft_of(id);
      const Element a = element_of(graph_, product->second.a);
      if (avoid_saturation(editor, node, a, element_of(graph_, product->second.w))) return void(editor.add(node));
    }
    images.carry(id);
  }

  Editor editor;
  Images images;

 private:
  /// The residual, as the last of the match's sums reads it.
  std::string addend_of(const Match& match) const {
    std::string addend;
    for (std::size_t i = 1; i < match.nodes.size(); ++i) {
      const Node& node = graph_.nodes[match.nodes[i]];
      if (node.op != "Add" && node.op != "Sum") continue;
      addend = node.input(node.input(0) == graph_.nodes[match.nodes[i - 1]].output ? 1 : 0);
    }
    return addend;
  }

  std::string as_f32(const std::string& name) {
    return name.empty() || graph_[name].element == Element::f32 ? name : editor.cast(name, Element::f32);
  }

  /// A weight's scales or zero points, in the order of the output's channels.
  std::string by_channel(const std::string& name, const Walk& walk) {
    const Extents offsets = offsets_of(walk);
    if (graph_.is_at_most_one(name) || walk == in_order(std::ssize(offsets))) return name;
    return editor.add({"Gather", {editor.add({"Reshape", {name, editor.integers({-1})}}), editor.integers(offsets)}});
  }

  std::vector<std::string> parameters_of(const Match& match) {
    std::vector<std::string> inputs(kSlotNames.size());
    inputs[slot::a_scale] = as_f32(match.a_scale);
    inputs[slot::w_scale] = as_f32(by_channel(match.w_scale, match.w_channels));
    if (match.workload.a_zero != ZeroPoint::none) inputs[slot::a_zero] = match.a_zero;
    if (match.workload.w_zero != ZeroPoint::none) inputs[slot::w_zero] = by_channel(match.w_zero, match.w_channels);
    inputs[slot::bias_i32] = match.bias_i32;
    inputs[slot::bias_f32] = as_f32(match.bias_f32);
    inputs[slot::residual_scale] = as_f32(match.residual_scale);
    inputs[slot::residual_zero] = match.residual_zero;
    inputs[slot::out_scale] = as_f32(match.out_scale);
    inputs[slot::out_zero] = match.out_zero;
    return inputs;
  }

  void add_convolution(Draft& node, const Match& match, const Route& a, const Route& w) {
    const auto& conv = std::get<Convolution>(match.workload.shape);
    const std::int64_t axes = std::ssize(match.output_shape) - 2;
    const Form in{match.workload.layout, conv.channels, axes};
    const Form out{match.workload.layout, conv.filters, axes};
    node.inputs[slot::a] = images.twin_of(add_rearranged(editor, graph_, a), in);
    node.inputs[slot::w] = add_rearranged(editor, graph_, w);
    if (std::string& residual = node.inputs[slot::residual]; !residual.empty())
      residual = images.twin_of(residual, out);
    declare(images.add(node, out), match, shape_of_images(layout_, -1, conv.filters, Extents(axes, -1)));
  }

  void add_matmul(Draft& node, const Match& match, const Route& a, const Route& w) {
    const auto* const dense = std::get_if<Dense>(&match.workload.shape);
    const auto place = [&](slot::Slot at, const Route& route, const char* transposes, const char* attribute) {
      const bool is_transposed = graph_.nodes[match.nodes.front()].attribute(transposes, 0) != 0;
      // A dense kernel has no strides for those, and ONNX Runtime transposes faster than the operator copies.
      const auto [tensor, permutation] = dense != nullptr && at == slot::a && !is_transposed
                                             ? Strided{add_rearranged(editor, graph_, route)}
                                             : add_strided(editor, graph_, route, is_transposed);
      node.inputs[at] = tensor;
      if (!permutation.empty()) node.attributes[attribute] = permutation;
    };
    place(slot::a, a, "transA", "a_perm");
    place(slot::w, w, "transB", "w_perm");
    Extents shape(match.output_shape.size(), -1);
    if (dense != nullptr && dense->n > 1) shape.back() = dense->n;
    declare(editor.add(node), match, graph_[match.output].shape.value_or(shape));
  }

  /// ONNX Runtime optimizes what follows, such as a bias and a GELU, only if it knows the rank and the channels.
  void declare(const std::string& output, const Match& match, const Extents& shape) {
    editor.declare(output, operator_for(match.workload.out).element, shape);
  }

  Layout layout_;
  const Graph& graph_;
  std::map<NodeId, Product> products_;
};

/// The position of the match that each node is in.
std::map<NodeId, std::size_t> owners_of(const std::vector<Match>& matches) {
  std::map<NodeId, std::size_t> owners;
  for (std::size_t i = 0; i < matches.size(); ++i) {
    for (const NodeId id : matches[i].nodes) owners[id] = i;
  }
  return owners;
}

/// The convolution with the padding that the importer worked out, in place of `auto_pad` and `output_shape`.
Draft with_explicit_padding(Draft draft, const Node& node, const Match& match) {
  const auto& conv = std::get<Convolution>(match.workload.shape);
  const auto each_axis = [&](std::int64_t Axis::* member) {
    return match.output_shape.size() == 3 ? Extents{conv.x.*member} : Extents{conv.y.*member, conv.x.*member};
  };
  Extents pads = each_axis(&Axis::pad_before);
  std::ranges::copy(each_axis(&Axis::pad_after), std::back_inserter(pads));
  draft.like.reset();
  draft.attributes = {{"group", conv.groups},
                      {"strides", each_axis(&Axis::stride)},
                      {"dilations", each_axis(&Axis::dilation)},
                      {"pads", pads}};
  if (conv.transposed) draft.attributes["output_padding"] = each_axis(&Axis::output_pad);
  if (node.attribute("channels_last", 0) != 0) draft.attributes["channels_last"] = std::int64_t{1};
  return draft;
}

}  // namespace

Workload Replacements::workload_of(const Match& match) const {
  Workload workload = match.workload;
  if (workload.layout != Layout::rows) workload.layout = layout;
  return workload;
}

Replacements find_replacements(const Model& model, const InputShapes& shapes, Layout layout) {
  Graph graph = infer_graph(model, {});
  const auto is_ours = [](const Node& node) { return node.op.starts_with(std::string(kDomain) + "."); };
  if (std::ranges::any_of(graph.nodes, is_ours)) {
    refuse("'{}' is rewritten already; name the model that it was made from", model.path.string());
  }
  Matches matches = match_model(model, shapes);
  if (matches.found.empty()) refuse_without_tasks(model.path, graph, matches.rejected);
  return {std::move(graph), std::move(matches.found), layout};
}

Skeleton rewrite(const Model& model, const Replacements& replacements) {
  const auto& [graph, matches, layout, choices] = replacements;
  std::map<NodeId, std::size_t> owners = owners_of(matches);
  Rewriter rewriter(model, replacements);
  for (NodeId id = 0; id < rewriter.editor.node_count(); ++id) {
    if (!owners.contains(id)) {
      rewriter.keep(id);
    } else if (const Match& match = matches[owners[id]]; id == match.nodes.back()) {
      const std::string output = match.output.empty() ? rewriter.editor.fresh_name() : match.output;
      rewriter.add(match, choices[owners[id]], output, graph.nodes[match.nodes.front()].name);
      if (match.output.empty()) add_attention(rewriter.editor, graph, id, output);
    }
  }
  rewriter.editor.prune();
  return with_fences(rewriter.editor.result());
}

bool has_implicit_padding(const Node& node) {
  return node.word("auto_pad").starts_with("SAME") || !node.list("output_shape").empty();
}

SideBySide add_side_by_side(const Model& model, const Replacements& replacements, Padding padding) {
  const auto& [graph, matches, layout, choices] = replacements;
  std::map<NodeId, std::size_t> owners = owners_of(matches);
  Rewriter rewriter(model, replacements);
  Editor& editor = rewriter.editor;
  SideBySide both{editor.result(), std::vector<std::string>(matches.size()), std::vector<std::string>(matches.size())};
  for (NodeId id = 0; id < editor.node_count(); ++id) {
    Draft node = editor.draft_of(id);
    if (!owners.contains(id)) {
      editor.add(node);
      continue;
    }
    const std::size_t i = owners[id];
    const Match& match = matches[i];
    const bool is_last = id == match.nodes.back();
    if (is_last && !match.output.empty()) node.outputs.front() = both.theirs[i] = editor.fresh_name();
    if (id == match.nodes.front()) {
      if (padding == Padding::spelled_out && has_implicit_padding(graph.nodes[id]))
        node = with_explicit_padding(node, graph.nodes[id], match);
      Match original = match;
      add_exactly(editor, node, original);
      if (match.output.empty()) both.theirs[i] = original.output;
    } else {
      editor.add(node);
    }
    if (!is_last) continue;
    both.ours[i] = match.output.empty() ? editor.fresh_name() : match.output;
    rewriter.add(match, choices[i], both.ours[i], "");
  }
  return both;
}

}  // namespace qtune::ort
