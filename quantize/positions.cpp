#include "quantize/positions.h"

#include <algorithm>
#include <unordered_map>

namespace qtune::quantize {
namespace {

/// What a tensor holds. Where two meet, the later of these wins.
enum class Content { constants, positions, activations };

/// Bytes and 16-bit integers are pixels and sound.
bool is_index(Element element) {
  return element == Element::s32 || element == Element::s64 || element == Element::u32 || element == Element::u64;
}

/// These look values up, or bound them, whatever they are given.
const std::set<std::string> kGiveActivations{"Cos",
                                             "Erf",
                                             "Gather",
                                             "GatherElements",
                                             "GatherND",
                                             "If",
                                             "LayerNormalization",
                                             "Loop",
                                             "LpNormalization",
                                             "OneHot",
                                             "Scan",
                                             "Sigmoid",
                                             "Sin",
                                             "Softmax",
                                             "Tanh"};

Content content_of(const Graph& graph, const Node& node, const std::unordered_map<std::string, Content>& contents) {
  if (node.op == "Range" || (node.op == "Cast" && is_index(graph[node.input(0)].element))) return Content::positions;
  Content content = Content::constants;
  for (const std::string& input : node.inputs) {
    const Tensor& tensor = graph[input];
    if (input.empty() || tensor.constant || is_index(tensor.element) || tensor.element == Element::boolean) continue;
    const auto known = contents.find(input);
    content = std::max(content, known == contents.end() ? Content::activations : known->second);
  }
  const bool picks_positions = node.op.starts_with("Gather") && content == Content::positions;
  if ((kGiveActivations.contains(node.op) && !picks_positions) || is_float_product(node)) return Content::activations;
  return content;
}

bool is_angle(const Graph& graph, const std::string& tensor, int steps_left) {
  return steps_left > 0 && std::ranges::any_of(graph[tensor].consumers, [&](NodeId id) {
           const Node& reader = graph.nodes[id];
           const bool moves =
               only_reshapes(reader) || reader.op == "Transpose" || reader.op == "Concat" || reader.op == "Cast";
           return reader.op == "Sin" || reader.op == "Cos" ||
                  (moves && is_angle(graph, reader.output(), steps_left - 1));
         });
}

}  // namespace

Sites products_of_positions(const Graph& graph) {
  constexpr int kMostMoves = 6;
  std::unordered_map<std::string, Content> contents;
  const auto holds_positions = [&](const std::string& tensor) {
    return !graph[tensor].constant && contents.contains(tensor) && contents.at(tensor) == Content::positions;
  };
  Sites products;
  for (NodeId id = 0; id < graph.nodes.size(); ++id) {
    const Node& node = graph.nodes[id];
    contents[node.output()] = content_of(graph, node, contents);
    if (!is_float_product(node)) continue;
    if (holds_positions(node.input(0)) || holds_positions(node.input(1)) || is_angle(graph, node.output(), kMostMoves))
      products.insert(id);
  }
  return products;
}

}  // namespace qtune::quantize
