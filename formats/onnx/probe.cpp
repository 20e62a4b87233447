#include "formats/onnx/probe.h"

#include <algorithm>
#include <stdexcept>
#include <unordered_set>

#include "base/format.h"
#include "formats/onnx/evaluate.h"

namespace qtune {
namespace {

template <class Value>
std::string bytes_holding(Value value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// The bytes of the number 1, little-endian as ONNX's are.
std::string one_of(Element element) {
  switch (element) {
    case Element::f32: return bytes_holding(1.0F);
    case Element::f64: return bytes_holding(1.0);
    case Element::f16: return bytes_holding(to_half(1));
    default: return '\1' + std::string(bytes_of(element) - 1, '\0');
  }
}

std::vector<Array> evaluate_on_any_input(const Graph& graph, const InputShapes& shapes,
                                         const std::vector<Question>& questions) {
  Arrays inputs = inputs_of_ones(graph, shapes);
  try {
    return evaluate(graph, inputs, questions);
  } catch (const std::runtime_error& error) {
    // RoBERTa's table of token types has one row. Zeros are no general fallback: as a divisor, they would trap.
    if (std::string_view(error.what()).find("Gather") == std::string_view::npos) throw;
    for (auto& [name, array] : inputs) {
      if (array.element == Element::s64 || array.element == Element::s32) std::ranges::fill(array.bytes, '\0');
    }
    return evaluate(graph, inputs, questions);
  }
}

}  // namespace

Arrays inputs_of_ones(const Graph& graph, const InputShapes& shapes) {
  Arrays arrays;
  for (const Declaration& input : graph.scope().inputs) {
    if (bytes_of(input.element) == 0) continue;
    Array& array = arrays[input.name] = {input.element, shapes.at(input.name)};
    const std::string one = one_of(input.element);
    const std::size_t size = elements_of(array.shape) * one.size();
    if (size > kMaxMemoryBytes) throw std::runtime_error(text::format("input '{}' needs too much memory", input.name));
    array.bytes.reserve(size);
    while (array.bytes.size() < size) array.bytes += one;
  }
  return arrays;
}

void probe(const InputShapes& shapes, const std::vector<std::string>& tensors, Graph& graph) {
  std::vector<Question> questions;
  std::unordered_set<std::string> seen{""};
  for (const std::string& name : tensors) {
    const bool has_type = graph[name].element != Element::unknown;
    if (!(has_type && graph[name].shape) && seen.insert(name).second) questions.push_back({name, has_type});
  }
  if (questions.empty()) return;

  const std::vector<Array> answers = evaluate_on_any_input(graph, shapes, questions);
  for (std::size_t i = 0; i < answers.size(); ++i) {
    Tensor& tensor = graph.tensors[questions[i].tensor];
    if (questions[i].shape_only) {
      const std::vector<double> extents = values_of(answers[i]);
      tensor.shape.emplace(extents.begin(), extents.end());
    } else {
      tensor.element = answers[i].element;
      tensor.shape = answers[i].shape;
    }
  }
}

}  // namespace qtune
