#include "tests/whole/fixture.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>

#include "base/format.h"
#include "examples/text_model.h"
#include "formats/onnx/evaluate.h"
#include "formats/onnx/load.h"
#include "formats/onnx/sample.h"
#include "formats/onnx/whole_check.h"
#include "tasks/key.h"
#include "tasks/operator.h"

namespace qtune::test {
namespace {

std::string outputs_in(const std::string& nodes) {
  std::set<std::string> names;
  std::string word;
  for (const char letter : nodes + " ") {
    if (std::isalnum(letter) != 0 || letter == '_') {
      word += letter;
      continue;
    }
    if (word.starts_with('y')) names.insert(word);
    word.clear();
  }
  std::string list;
  for (const std::string& name : names) list += (list.empty() ? "" : ", ") + name;
  return list;
}

Array random_input(const Declaration& input, std::mt19937& random) {
  Array array{input.element};
  for (const Dimension& dimension : *input.dimensions) array.shape.push_back(*dimension.extent);
  const auto append = [&](auto value) {
    array.bytes.append(reinterpret_cast<const char*>(&value), bytes_of(input.element));
  };
  for (std::int64_t left = elements_of(array.shape); left > 0; --left) {
    const std::uint64_t bits = random();
    const float real = static_cast<float>(bits >> 8) * 0x1p-22F - 2;
    switch (input.element) {
      case Element::f32: append(real); break;
      case Element::f16: append(to_half(real)); break;
      case Element::boolean: append(bits % 2); break;
      case Element::s8:
      case Element::u8: append(bits); break;
      default: append(input.name.starts_with("mask") ? std::min<std::uint64_t>(left - 1, 1) : bits % 4);
    }
  }
  return array;
}

/// Where each run of an operand begins in its buffer, in bytes.
std::vector<std::int64_t> starts_of(const Runs& runs, const whole::Binding& binding, int width) {
  const auto [batch, head, row] =
      binding.strides.value_or(std::array{runs.heads * runs.rows * runs.length, runs.rows * runs.length, runs.length});
  std::vector<std::int64_t> starts = offsets_of({{runs.batch, batch}, {runs.heads, head}, {runs.rows, row}});
  for (std::int64_t& start : starts) start = binding.offset_bytes + start * width;
  return starts;
}

/// Calls `visit` with each run of the operand.
void for_each_run(const whole::Invocation& call, const Operand& operand, std::vector<std::string>& buffers,
                  const std::function<void(char* first, std::int64_t bytes)>& visit) {
  const whole::Binding& binding = call.tensors.at(std::string(operand.name));
  Runs runs = runs_at(operand.shape, sizes_of(call.workload));
  if (operand.name == "w_scale" && call.scalars.scalar<int>("w_scale_per_channel") == 0) runs = {};
  const std::int64_t bytes = runs.length * bytes_of(operand.type);
  std::string& buffer = buffers.at(binding.buffer);
  for (const std::int64_t start : starts_of(runs, binding, bytes_of(operand.type))) {
    if (start < 0 || start + bytes > std::ssize(buffer)) {
      throw std::out_of_range(text::format("{} of {} leaves its buffer", operand.name, key_of(call.workload)));
    }
    visit(buffer.data() + start, bytes);
  }
}

void run_reference(const whole::Invocation& call, std::vector<std::string>& buffers) {
  const std::vector<Operand> operands = operands_of(call.workload);
  Operands values = call.scalars;
  for (const Operand& operand : operands) {
    if (operand.role == Role::scalar || operand.role == Role::output) continue;
    Bytes elements;
    for_each_run(call, operand, buffers,
                 [&](const char* first, std::int64_t bytes) { elements.insert(elements.end(), first, first + bytes); });
    values.set(std::string(operand.name), std::move(elements));
  }
  const Bytes results = reference(call.workload, values);
  const std::uint8_t* next = results.data();
  for (const Operand& operand : operands) {
    if (operand.role != Role::output) continue;
    for_each_run(call, operand, buffers, [&](char* first, std::int64_t bytes) {
      std::copy_n(next, bytes, first);
      next += bytes;
    });
  }
}

/// The text with each # replaced by the number, and each @ by the next one.
std::string numbered(std::string_view text, int number) {
  std::string result;
  for (const char letter : text) {
    if (letter == '#' || letter == '@') {
      result += std::to_string(letter == '#' ? number : number + 1);
    } else {
      result += letter;
    }
  }
  return result;
}

}  // namespace

TextModel::TextModel(const ModelText& text) {
  write_text_model(text::format(R"(<ir_version: 10, opset_import: ["" : {}, "com.microsoft" : 1]> test ({}) => ({})
                                   <float step = {{0.031}}, float fine = {{0.0073}}, float half = {{0.5}},
                                    float one = {{1}}, int8 s0 = {{0}}, int8 s5 = {{5}}, uint8 u120 = {{120}}{}{}>
                                   {{ {} }})",
                                text.opset, text.inputs, outputs_in(text.nodes), text.constants.empty() ? "" : ", ",
                                text.constants, text.nodes),
                   path());
  model_ = load_model(path());
  std::mt19937 random(1);
  for (const Declaration& input : model_.inputs) inputs[input.name] = random_input(input, random);
}

whole::Lowered TextModel::lower() const { return whole::lower_model(model_, shapes_of(inputs)); }

Arrays TextModel::expected() const {
  std::vector<Question> questions;
  questions.reserve(model_.outputs.size());
  for (const std::string& name : model_.outputs) questions.push_back({name});
  const std::vector<Array> answers = evaluate(model_.graph, inputs, questions);
  Arrays outputs;
  for (std::size_t i = 0; i < answers.size(); ++i) outputs[model_.outputs[i]] = answers[i];
  return outputs;
}

Inference run_references(const whole::Recipe& recipe, const Arrays& inputs) {
  Inference inference;
  std::vector<std::string>& buffers = inference.buffers;
  for (const whole::Buffer& buffer : recipe.buffers) {
    buffers.push_back(buffer.contents ? *buffer.contents : std::string(buffer.bytes, '?'));
  }
  for (const whole::Port& port : recipe.inputs) buffers[port.buffer] = inputs.at(port.name).bytes;
  for (const whole::Invocation& call : recipe.calls) {
    run_reference(call, buffers);
    const auto fault = call.tensors.find("fault");
    if (fault != call.tensors.end() && buffers[fault->second.buffer][0] != 0 && inference.complaint.empty()) {
      inference.complaint = recipe.buffers[fault->second.buffer].complaint;
    }
  }
  for (const whole::Port& port : recipe.outputs) {
    inference.outputs[port.name] = {static_cast<Element>(port.element), port.shape, buffers[port.buffer]};
  }
  return inference;
}

void expect_calls_agree(const TextModel& model, const whole::Lowered& lowered, const Inference& inference) {
  EXPECT_EQ(inference.complaint, "");
  const std::vector<whole::CallCheck> checks = whole::check_calls(lowered, model.inputs, inference.buffers);
  EXPECT_FALSE(checks.empty());
  for (const whole::CallCheck& check : checks) {
    EXPECT_LE(check.error.value_or(HUGE_VAL), check.allowed)
        << check.tensor << " of " << key_of(lowered.recipe.calls[check.call].workload) << "\n"
        << check.note;
  }
}

void expect_agreement(const TextModel& model) {
  const whole::Lowered lowered = model.lower();
  Inference inference = run_references(lowered.recipe, model.inputs);
  expect_calls_agree(model, lowered, inference);
  const bool quantizes = std::ranges::any_of(
      lowered.graph.nodes, [](const Node& node) { return node.op.starts_with('Q') || node.op.starts_with("Dynamic"); });
  for (const auto& [name, expected] : model.expected()) {
    const Array& actual = inference.outputs.at(name);
    EXPECT_EQ(actual.shape, expected.shape) << name;
    const double error = difference_of(actual, expected).error;
    switch (expected.element) {
      case Element::f32: EXPECT_LE(error, quantizes ? 0.03 : 2e-5) << name; break;
      case Element::f16: EXPECT_LE(error, 2e-3) << name; break;
      case Element::s8:
      case Element::u8: EXPECT_LE(error, quantizes ? 1 : 0) << name; break;
      default: EXPECT_EQ(actual.bytes, expected.bytes) << name;
    }
  }
}

std::vector<std::string> checked_calls(const ModelText& text) {
  const TextModel model(text);
  expect_agreement(model);
  const whole::Recipe recipe = model.lower().recipe;
  std::vector<std::string> operators;
  operators.reserve(recipe.calls.size());
  for (const whole::Invocation& call : recipe.calls) operators.emplace_back(call.workload.op->name);
  return operators;
}

ModelText static_transformer(int layers) {
  ModelText model{
      "int64[1, 6] ids, int64[1, 6] mask",
      R"(float[4, 32] words, float[6, 32] places, float[32] gain, float[32] shift, int64[2] middle = {1, 2},
                     int64[4] heads = {0, 0, 2, 16}, int64[3] merged = {0, 0, 32}, float far = {-10000},
                     float four = {4}, float root = {1.4142135}, int8 lowest = {-128}, float tiny = {0.0039})",
      R"(found = Gather(words, ids)  placed = Add(found, places)  x0 = LayerNormalization(placed, gain, shift)
                     wide = Unsqueeze(mask, middle)  shown = Cast<to = 1>(wide)  hidden = Sub(one, shown)
                     penalty = Mul(hidden, far))"};
  // Each of these adds nodes that give the tensor `name`.
  const auto rounded = [](std::string_view name, std::string_view from, std::string_view parameters = "step, s5") {
    return text::format(" {0}_q = QuantizeLinear({1}, {2})  {0} = DequantizeLinear({0}_q, {2}) ", name, from,
                        parameters);
  };
  std::string constants;
  const auto linear = [&](std::string_view name, std::string_view from, int k, int n) {
    constants += text::format(", int8[{1}, {2}] {0}_w, float[{2}] {0}_scale, float[{2}] {0}_b", name, k, n);
    return text::format(R"( {0}_f = DequantizeLinear<axis = 1>({0}_w, {0}_scale)  {0}_p = MatMul({1}, {0}_f)
                            {0} = Add({0}_p, {0}_b) )",
                        name, from);
  };
  std::string nodes = rounded("in#", "x#");
  for (const std::string name : {"q#", "k#", "v#"}) {
    nodes += linear(name + "_all", "in#", 32, 32);
    nodes += text::format("{0}_apart = Reshape({0}_all, heads)  {0}_moved = Transpose<perm = [0, 2, {1}]>({0}_apart)",
                          name, name == "k#" ? "3, 1" : "1, 3");
    nodes += rounded(name, name + "_moved", "fine, s0");
  }
  nodes +=
      "dots# = MatMul(q#, k#)  scaled# = Div(dots#, four)  masked# = Add(scaled#, penalty)  soft# = Softmax(masked#)";
  nodes += rounded("p#", "soft#", "tiny, lowest");
  nodes += "c# = MatMul(p#, v#)  back# = Transpose<perm = [0, 2, 1, 3]>(c#)  joined# = Reshape(back#, merged)";
  nodes += rounded("context#", "joined#", "fine, s0");
  nodes += linear("o#", "context#", 32, 32);
  nodes += "sum# = Add(o#, x#)  n# = LayerNormalization(sum#, gain, shift)" + rounded("normal#", "n#");
  nodes += linear("up#", "normal#", 32, 64);
  nodes += "d# = Div(up#, root)  e# = Erf(d#)  gate# = Add(e#, one)  m# = Mul(up#, gate#)  g# = Mul(m#, half)";
  nodes += rounded("gelu#", "g#", "fine, s5");
  nodes += linear("down#", "gelu#", 64, 32);
  nodes += "total# = Add(down#, n#)  x@ = LayerNormalization(total#, gain, shift)";
  for (int layer = 0; layer < layers; ++layer) {
    model.constants += numbered(constants, layer);
    model.nodes += numbered(nodes, layer);
  }
  model.nodes += text::format(" y = Identity(x{})", layers);
  return model;
}

}  // namespace qtune::test
