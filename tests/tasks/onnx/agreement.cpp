#include "tests/tasks/onnx/agreement.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <set>

#include "tasks/key.h"
#include "tasks/onnx/bindings.h"
#include "tasks/onnx/inference.h"
#include "tasks/onnx/match.h"
#include "tasks/onnx/probe.h"
#include "tasks/reference.h"
#include "tests/tasks/onnx/exact_sums.h"

namespace qtune {
namespace {

using namespace importer;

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
  for (const Input& input : model.inputs) {
    Array& array = arrays[input.name] = {input.element, shapes.at(input.name)};
    for (std::int64_t i = elements_of(array.shape); i > 0; --i) append_random(array, input.name, generator());
  }
  return arrays;
}

/// Every tensor that the matches name, as ONNX Runtime computes it. The empty name gives an empty array.
Arrays observe(const Model& model, const InputShapes& shapes, const std::vector<Match>& matches) {
  std::set<std::string> names;
  for (const Match& match : matches) {
    names.insert({match.a, match.a_scale, match.a_zero, match.w, match.w_scale, match.w_zero, match.bias_i32,
                  match.bias_f32, match.out_scale, match.out_zero, match.output});
  }
  names.erase("");
  std::vector<Question> questions;
  questions.reserve(names.size());
  for (const std::string& name : names) questions.push_back({name});
  std::vector<Array> answers = evaluate(model, random_inputs(model, shapes), questions);
  Arrays seen{{"", {}}};
  for (std::size_t i = 0; i < answers.size(); ++i) seen[questions[i].tensor] = std::move(answers[i]);
  return seen;
}

Operands operands_of(const Match& match, const Arrays& seen) {
  const auto bytes = [&](const std::string& name) {
    return Bytes(seen.at(name).bytes.begin(), seen.at(name).bytes.end());
  };
  const auto values = [&]<class Value>(const std::string& name, Value left_out) {
    const std::vector<double> all = values_of(seen.at(name));
    return name.empty() ? std::vector{left_out} : std::vector<Value>(all.begin(), all.end());
  };
  Operands operands{.a = bytes(match.a),
                    .w = bytes(match.w),
                    .a_zero = bytes(match.a_zero),
                    .w_zero = bytes(match.w_zero),
                    .a_scale = values(match.a_scale, 1.0F).at(0),
                    .w_scale = values(match.w_scale, 1.0F),
                    .bias_i32 = values(match.bias_i32, 0),
                    .bias_f32 = values(match.bias_f32, 0.0F),
                    .out_scale = values(match.out_scale, 1.0F).at(0),
                    .out_zero = values(match.out_zero, 0).at(0),
                    .lo = match.lo,
                    .hi = match.hi};
  if (const Type out = match.workload.out; is_8bit(out)) {
    for (float* bound : {&operands.lo, &operands.hi}) {
      const float steps = std::nearbyint(*bound / operands.out_scale) + static_cast<float>(operands.out_zero);
      *bound = std::clamp(steps, static_cast<float>(lowest_of(out)), static_cast<float>(highest_of(out)));
    }
  }
  return operands;
}

/// ONNX Runtime sums a QDQ matmul in floats, which rounds once for each term and can tip a Quantize over.
double allowed_error(const Workload& workload, const std::string& op) {
  if (workload.out == Type::f32) return 1e-5;
  if (workload.out == Type::f16) return 2e-3;
  return workload.out == Type::s32 || op == "QLinearMatMul" || op == "QGemm" ? 0 : 1;
}

Agreement compare(const Node& node, const Match& match, const Arrays& seen) {
  const Type out = match.workload.out;
  const Bytes ours = reference(match.workload, operands_of(match, seen));
  const Array& output = seen.at(match.output);
  const std::vector<double> theirs = values_of(output);
  Agreement agreement{.node = node.name,
                      .key = key_of(match.workload),
                      .allowed = allowed_error(match.workload, node.op),
                      .outputs = std::ssize(theirs)};
  if (type_of(output.element) != out || output.bytes.size() != ours.size()) {
    agreement.error = HUGE_VAL;
    return agreement;
  }
  double largest = 0;
  std::set<double> distinct;
  for (std::int64_t i = 0; i < agreement.outputs; ++i) {
    const double error = std::abs(element_of(out, ours.data(), i) - theirs[i]);
    agreement.error = std::isnan(error) ? HUGE_VAL : std::max(agreement.error, error);
    agreement.differing += error != 0 ? 1 : 0;
    largest = std::max(largest, std::abs(theirs[i]));
    if (distinct.size() < 256) distinct.insert(theirs[i]);
  }
  agreement.distinct = std::ssize(distinct);
  if ((out == Type::f32 || out == Type::f16) && agreement.error != 0) agreement.error /= largest;
  return agreement;
}

}  // namespace

std::vector<Agreement> measure_agreement(const std::filesystem::path& path, const ShapeOptions& shapes) {
  std::vector<Agreement> agreements;
  for (const InputShapes& inputs : bind_inputs(load_model(path).inputs, shapes).shapes) {
    Model model = load_model(path);
    const Graph graph = infer_graph(model, inputs);
    std::vector<Match> matches = match_model(model, inputs).found;
    make_sums_exact(model, matches);
    const Arrays seen = observe(model, inputs, matches);
    for (const Match& match : matches) agreements.push_back(compare(graph.nodes[match.nodes.front()], match, seen));
  }
  return agreements;
}

}  // namespace qtune
