#include "quantize/guard/purpose.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "base/format.h"
#include "quantize/sites.h"

namespace qtune::quantize {
namespace {

bool has_unit_rows(const Array& rows) {
  std::vector<double> energies(rows.shape.front());
  Channels(rows.shape, 0).each([&, values = floats(rows)](std::int64_t at, std::int64_t row) {
    energies[row] += static_cast<double>(values[at]) * values[at];
  });
  const bool has_both_signs = std::ranges::any_of(floats(rows), [](float value) { return value < 0; });
  return has_both_signs && std::ranges::all_of(energies, [](double energy) { return std::abs(energy - 1) < 1e-3; });
}

/// The first of the words that the name holds, in any case of letters.
std::optional<std::string_view> word_in(std::string name, std::initializer_list<std::string_view> words) {
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  const auto* const word = std::ranges::find_if(words, [&](auto each) { return name.find(each) != std::string::npos; });
  return word == words.end() ? std::nullopt : std::optional(*word);
}

/// Nodes that may stand between a classifier's last product and its scores.
const std::set<std::string> kKeepScores{"Add",
                                        "AveragePool",
                                        "BatchNormalization",
                                        "Cast",
                                        "Clip",
                                        "Concat",
                                        "Div",
                                        "Dropout",
                                        "Gather",
                                        "GlobalAveragePool",
                                        "GlobalMaxPool",
                                        "Mul",
                                        "ReduceMax",
                                        "ReduceMean",
                                        "ReduceSum",
                                        "Relu",
                                        "Sigmoid",
                                        "Slice",
                                        "Sub",
                                        "Sum",
                                        "Transpose",
                                        "Where"};

/// The node that makes features of what would be scores, such as a normalization. Null if only those of kKeepScores lie
/// between the tensor and the last products. `steps` bounds the search.
const Node* maker_of_features(const Graph& graph, const std::string& tensor, int& steps) {
  const Node* const node = graph.producer(tensor);
  if (node == nullptr || graph[tensor].constant || graph[tensor].element != Element::f32) return nullptr;
  if (is_float_product(*node) || node->op == "Softmax" || node->op == "LogSoftmax") return nullptr;
  if (--steps < 0 || (!kKeepScores.contains(node->op) && !only_reshapes(*node))) return node;
  for (const std::string& input : node->inputs) {
    if (const Node* const maker = maker_of_features(graph, input, steps)) return maker;
  }
  return nullptr;
}

}  // namespace

std::string_view name_of(Purpose purpose) {
  constexpr std::array<std::string_view, 3> kNames{"classes", "embedding", "values"};
  return kNames.at(static_cast<std::size_t>(purpose));
}

Guess guess_purpose(const Graph& graph, const std::string& tensor, const Array& example) {
  if (example.shape.size() != 2 || example.shape[1] < 2 || example.bytes.empty())
    return {Purpose::values, "it is not one vector for each sample"};
  if (has_unit_rows(as_floats(example))) return {Purpose::embedding, "its rows have a length of 1"};

  // An inner tensor is named after the modules around it.
  const bool is_output = graph[tensor].is_needed;
  if (const auto word = word_in(tensor, {"logit", "prob", "score", "class"}); word && is_output)
    return {Purpose::classes, text::format("its name has '{}'", *word)};
  if (const auto word = word_in(tensor, {"embed", "feature", "pooled", "pooler", "hidden"}); word && is_output)
    return {Purpose::embedding, text::format("its name has '{}'", *word)};

  int steps = kLongestTrace;
  if (const Node* const maker = maker_of_features(graph, tensor, steps))
    return {Purpose::embedding, text::format("it comes from a {}, and not straight from a product", maker->op)};
  return {Purpose::classes, "it comes straight from a product or a softmax"};
}

}  // namespace qtune::quantize
