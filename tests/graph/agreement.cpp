#include "tests/graph/agreement.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <random>
#include <set>
#include <stdexcept>

#include "base/format.h"
#include "formats/onnx/evaluate.h"
#include "formats/onnx/load.h"
#include "formats/onnx/sample.h"
#include "formats/onnx/shapes.h"
#include "graph/bindings.h"
#include "graph/passes/exact_sums.h"
#include "tasks/key.h"

namespace qtune {
namespace {

template <class Value>
void append(Array& array, Value value) {
  array.bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

/// A model says nothing of what its inputs mean, so their names must do. Wide integers are taken for indices.
void append_random(Array& array, const std::string& name, std::uint32_t bits) {
  const auto named = [&](const char* word) { return name.find(word) != std::string::npos; };
  const float fraction = static_cast<float>(bits >> 8) * 0x1p-24F;
  const float scale = (1 + fraction) * (named("y_scale") ? 0.05F : 0.01F);
  const float real = named("scale") ? scale : 4 * fraction - 1.5F;
  const std::uint32_t index = named("mask") ? 1 : bits % (named("input_ids") ? 100 : 2);
  switch (array.element) {
    case Element::f32: return append(array, real);
    case Element::f16: return append(array, to_half(real));
    case Element::s32: return append(array, static_cast<std::int32_t>(index));
    case Element::s64: return append(array, static_cast<std::int64_t>(index));
    case Element::boolean: return append(array, true);
    default: array.bytes.append(bytes_of(array.element), static_cast<char>(bits));
  }
}

Arrays random_inputs(const Model& model, const InputShapes& shapes) {
  std::mt19937 generator(1);
  Arrays arrays;
  for (const Declaration& input : model.inputs) {
    Array& array = arrays[input.name] = {input.element, shapes.at(input.name)};
    for (std::int64_t i = elements_of(array.shape); i > 0; --i) append_random(array, input.name, generator());
  }
  return arrays;
}

/// Every tensor that the matches name, as ONNX Runtime computes it unless it is `known`. The empty name gives an empty
/// array.
Arrays observe(const Model& model, const Arrays& inputs, const std::vector<Match>& matches, Arrays known) {
  std::set<std::string> names;
  for (const Match& match : matches) {
    names.insert({match.a.tensor, match.a_scale, match.a_zero, match.w.tensor, match.w_scale, match.w_zero,
                  match.bias_i32, match.bias_f32, match.residual.tensor, match.residual_scale, match.residual_zero,
                  match.out_scale, match.out_zero, match.output});
  }
  known[""] = {};
  std::vector<Question> questions;
  for (const std::string& name : names) {
    if (!known.contains(name)) questions.push_back({name});
  }
  std::vector<Array> answers = evaluate(model.graph, inputs, questions);
  for (std::size_t i = 0; i < answers.size(); ++i) known[questions[i].tensor] = std::move(answers[i]);
  return known;
}

/// An array of one element, or none, stays as it is.
Array gather(const Array& array, const Walk& walk) {
  if (elements_of(array.shape) == 1) return array;
  return {array.element, {}, qtune::gather(array.bytes.data(), bytes_of(array.element), walk)};
}

Operands operands_of(const Match& match, const Arrays& seen) {
  const auto bytes = [&](const std::string& name, const Walk& walk) {
    const Array array = gather(seen.at(name), walk);
    return Bytes(array.bytes.begin(), array.bytes.end());
  };
  const auto values = []<class Value>(const Array& array, Value left_out) {
    const std::vector<double> all = values_of(array);
    return all.empty() ? std::vector{left_out} : std::vector<Value>(all.begin(), all.end());
  };
  Operands operands;
  operands.set("a", bytes(match.a.tensor, match.a.walk));
  operands.set("w", bytes(match.w.tensor, match.w.walk));
  operands.set("residual", bytes(match.residual.tensor, match.residual.walk));
  operands.set("a_zero", bytes(match.a_zero, {}));
  operands.set("w_zero", bytes(match.w_zero, match.w_channels));
  operands.set("a_scale", values(seen.at(match.a_scale), 1.0F));
  operands.set("w_scale", values(gather(seen.at(match.w_scale), match.w_channels), 1.0F));
  operands.set("bias_i32", values(seen.at(match.bias_i32), 0));
  operands.set("bias_f32", values(seen.at(match.bias_f32), 0.0F));
  operands.set("residual_scale", values(seen.at(match.residual_scale), 1.0F));
  operands.set("residual_zero", values(seen.at(match.residual_zero), 0));
  operands.set("out_scale", values(seen.at(match.out_scale), 1.0F));
  operands.set("out_zero", values(seen.at(match.out_zero), 0));
  for (const auto& [name, real] : {std::pair{"lo", match.lo}, {"hi", match.hi}}) {
    operands.set_scalar(name, bound_in_units(real, match.workload.out, operands.scalar<float>("out_scale"),
                                             operands.scalar<int>("out_zero")));
  }
  return operands;
}

/// ONNX Runtime sums a QDQ product in floats, which rounds once for each term and can tip a Quantize over.
double allowed_error(const Product& workload, const std::string& op) {
  if (workload.out == Type::f32) return 1e-5;
  if (workload.out == Type::f16) return 2e-3;
  return workload.out == Type::s32 || op.starts_with("QLinear") || op == "QGemm" ? 0 : 1;
}

Agreement compare(const Node& node, const Match& match, const Arrays& seen) {
  const Bytes ours = reference(workload_of(match.workload), operands_of(match, seen));
  const Array& output = seen.at(match.output);
  Agreement agreement{.node = node.label(),
                      .key = key_of(workload_of(match.workload)),
                      .error = HUGE_VAL,
                      .allowed = allowed_error(match.workload, node.op),
                      .outputs = elements_of(output.shape)};
  if (type_of(output.element) != match.workload.out || output.bytes.size() != ours.size()) return agreement;
  const auto [error, differing] =
      difference_of({output.element, match.output_shape, {ours.begin(), ours.end()}}, output);
  agreement.error = error;
  agreement.differing = differing;
  std::set<double> distinct;
  for (const double value : values_of(output)) {
    if (distinct.size() < 256) distinct.insert(value);
  }
  agreement.distinct = std::ssize(distinct);
  return agreement;
}

std::vector<Agreement> measure(Model model, const Arrays& inputs, const Arrays& expected) {
  const InputShapes shapes = shapes_of(inputs);
  const Graph graph = model.graph;
  std::vector<Match> matches = match_at(graph, shapes).found;
  if (matches.empty()) throw std::invalid_argument("the model has no task; tune extract says why");
  model.graph = with_exact_sums(model.graph, matches);
  const Arrays seen = observe(model, inputs, matches, expected);
  std::vector<Agreement> agreements;
  agreements.reserve(matches.size());
  for (const Match& match : matches) {
    agreements.push_back(compare(graph.nodes[match.nodes.front()], match, seen));
    agreements.back().is_recorded = expected.contains(match.output);
  }
  return agreements;
}

}  // namespace

std::vector<Agreement> measure_agreement(const std::filesystem::path& path, const ShapeOptions& shapes) {
  std::vector<Agreement> agreements;
  const Model model = load_model(path);
  for (const InputShapes& inputs : bind_inputs(model.inputs, shapes).shapes) {
    std::ranges::move(measure(model, random_inputs(model, inputs), {}), std::back_inserter(agreements));
  }
  return agreements;
}

std::vector<Agreement> measure_recorded_agreement(const std::filesystem::path& path,
                                                  const std::filesystem::path& data) {
  const Model model = load_model(path);
  Arrays outputs;
  for (std::size_t i = 0; i < model.outputs.size(); ++i) {
    outputs[model.outputs[i]] = read_tensor_file(data / text::format("output_{}.pb", i)).array;
  }
  return measure(model, read_sample(data, model), outputs);
}

}  // namespace qtune
