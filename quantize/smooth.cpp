#include "quantize/smooth.h"

#include <algorithm>

#include "quantize/compensate.h"
#include "quantize/folding.h"
#include "quantize/smoothing_factors.h"
#include "graph/editor.h"

namespace qtune::quantize {
namespace {

// The share of its noise that an activation may keep, for its factors to be worth having.
constexpr double kWorthFolding = 0.9;
constexpr double kWorthAMul = 0.7;

/// A tensor, and the sites that read its channels.
struct Activation {
  std::string tensor;
  bool is_image;  // its channels are its second axis, and else its last
  std::vector<NodeId> readers;
  ChannelStatistics statistics;
};

/// Activations that share their factors.
struct Group {
  std::vector<const Activation*> members;
  std::vector<Input> constants;  // that take the factors. Without any, its one member needs a Mul.
  Stream stream;                 // of images
  Smoothing smoothing;
};

std::vector<Activation> activations_of(const Survey& survey) {
  std::map<std::pair<std::string, bool>, std::vector<NodeId>> readers;
  for (const NodeId id : survey.sites) {
    const Node& node = survey.graph.nodes[id];
    if (has_channel_weights(survey.graph, node) && node.attribute("transA", 0) == 0)
      readers[{node.input(0), is_convolution(node)}].push_back(id);
  }
  std::vector<Activation> activations;
  activations.reserve(readers.size());
  for (const auto& [key, nodes] : readers) activations.push_back({key.first, key.second, nodes});
  return activations;
}

/// An image's factors go into weights or nowhere, as a Mul would part two convolutions.
std::vector<Group> groups_of(const Survey& survey, const std::vector<Activation>& activations, bool into_weights) {
  std::vector<Group> groups;
  std::map<std::string, std::size_t> positions;  // of the group whose stream a tensor is in
  for (const Activation& activation : activations) {
    const std::string& tensor = activation.tensor;
    const std::size_t channels = activation.statistics.peaks.size();
    if (!activation.is_image) {
      groups.push_back(
          {{&activation}, constants_before(survey.graph, tensor, activation.readers.size(), channels, into_weights)});
    } else if (positions.contains(tensor)) {
      groups[positions.at(tensor)].members.push_back(&activation);
    } else if (const auto stream = into_weights ? stream_of(survey, tensor, channels) : std::nullopt) {
      for (const std::string& other : stream->tensors) positions[other] = groups.size();
      groups.push_back({{&activation}, stream->constants, *stream});
    }
  }
  return groups;
}

Smoothing smoothing_of(const Group& group, const Model& model, const Graph& graph, const WeightRule& rule) {
  std::vector<Use> uses;
  for (const Activation* const member : group.members) {
    uses.push_back({member->statistics});
    for (const NodeId id : member->readers) {
      const Node& node = graph.nodes[id];
      const Array& weights = model.weights.at(node.input(1));
      uses.back().readers.push_back({weights, WeightAxes(node.op, node, weights.shape), is_compensated(graph, node)});
    }
  }
  return best_smoothing(uses, rule);
}

struct Edits {
  std::map<NodeId, const Group*> reads;   // its weights' input channels are multiplied
  std::map<Input, const Group*> divides;  // that constant's output channels are divided
  std::map<NodeId, const Group*> undoes;  // its output is multiplied
  std::set<const Group*> needs_mul;
};

Array rescaled_weights(Array weights, const Node& node, const Group* multiplies, const Group* divides) {
  WeightAxes(node.op, node, weights.shape)
      .each([&, values = floats(weights)](std::int64_t at, std::int64_t in, std::int64_t out) {
        if (multiplies != nullptr) values[at] *= multiplies->smoothing.factors[in];
        if (divides != nullptr) values[at] /= divides->smoothing.factors[out];
      });
  return weights;
}

Array divided(Extents shape, const std::vector<double>& values, const Group& group) {
  Array result = zeros(std::move(shape));
  std::ranges::transform(values, group.smoothing.factors, floats(result).begin(), std::divides<float>());
  return result;
}

void rewrite(Model& model, const Graph& graph, const Edits& edits) {
  const auto find = [](const auto& map, const auto& key) { return map.contains(key) ? map.at(key) : nullptr; };
  Editor editor(model.skeleton);
  std::map<const Group*, std::string> multiplied;
  for (NodeId id = 0; id < editor.node_count(); ++id) {
    const Node& node = graph.nodes[id];
    Draft draft = editor.draft_of(id);
    const Group* const read = find(edits.reads, id);
    for (std::size_t position = 0; position < node.inputs.size(); ++position) {
      const std::string& name = node.inputs[position];
      const Group* const divisor = find(edits.divides, Input{id, position});
      if (position == 1 && is_product(node) && (read != nullptr || divisor != nullptr)) {
        // Weights that no other node reads are moved, so that a model is never held twice.
        Array& weights = model.weights.at(name);
        draft.inputs[1] = editor.weight(
            model, name,
            rescaled_weights(graph.sole_consumer(name) ? std::move(weights) : weights, node, read, divisor));
      } else if (divisor != nullptr) {
        draft.inputs[position] = editor.constant(divided(*graph[name].shape, graph[name].values, *divisor));
      }
    }
    if (edits.needs_mul.contains(read) && !multiplied.contains(read)) {
      const std::vector<double> ones(read->smoothing.factors.size(), 1);
      multiplied[read] =
          editor.add({.op = "Mul",
                      .inputs = {node.input(0), editor.constant(divided({std::ssize(ones)}, ones, *read))},
                      .outputs = {editor.fresh_name(node.input(0) + "/smoothed")}});
    }
    if (multiplied.contains(read)) draft.inputs[0] = multiplied[read];
    const Group* const undone = find(edits.undoes, id);
    if (undone != nullptr) draft.outputs = {editor.fresh_name(node.output + "/smoothed")};
    const std::string output = editor.add(draft);
    if (undone != nullptr) {
      Extents shape(undone->stream.rank - 1, 1);
      shape.front() = std::ssize(undone->smoothing.factors);
      editor.add({.op = "Mul",
                  .inputs = {output, editor.constant(array_of(shape, undone->smoothing.factors))},
                  .outputs = {node.output}});
    }
  }
  editor.prune();
  adopt(model, editor.result());
}

}  // namespace

Smoothed smooth(Model& model, const Survey& survey, const Samples& samples, const WeightRule& rule,
                const Context& context) {
  const Graph& graph = survey.graph;
  std::vector<Activation> activations = activations_of(survey);
  std::vector<std::string> tensors(activations.size());
  std::ranges::transform(activations, tensors.begin(), &Activation::tensor);
  observe(model, model.skeleton, samples, tensors, "looking for outlier channels", context,
          [&](const std::vector<Array>& values) {
            in_parallel(activations.size(), context.threads, [&](std::size_t i) {
              activations[i].statistics.add(values[i], activations[i].is_image ? 1 : -1);
            });
          });
  // With one scale for all, the weights before would take the unevenness on.
  std::vector<Group> groups = groups_of(survey, activations, /*into_weights=*/rule.per_channel);
  in_parallel(groups.size(), context.threads,
              [&](std::size_t i) { groups[i].smoothing = smoothing_of(groups[i], model, graph, rule); });

  Edits edits;
  Smoothed counts;
  for (const Group& group : groups) {
    const bool needs_mul = group.constants.empty();
    if (group.smoothing.noise > (needs_mul ? kWorthAMul : kWorthFolding)) continue;
    if (needs_mul) edits.needs_mul.insert(&group);
    for (const Input& input : group.constants) edits.divides[input] = &group;
    for (const NodeId id : group.stream.exits) edits.undoes[id] = &group;
    for (const Activation* const member : group.members) {
      ++(needs_mul ? counts.multiplied : counts.folded);
      for (const NodeId id : member->readers) edits.reads[id] = &group;
    }
  }
  rewrite(model, graph, edits);
  return counts;
}

}  // namespace qtune::quantize
