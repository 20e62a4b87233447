#include "tasks/onnx/probe.h"

#include <core/session/onnxruntime_cxx_api.h>

#include <ranges>
#include <stdexcept>
#include <unordered_set>

#include "tasks/onnx/proto.h"
#include "tasks/reference.h"
#include "text/format.h"

namespace qtune::importer {
namespace {

/// Shapes that need more fail in ONNX Runtime's allocator, and not by the kernel's killing the process.
constexpr std::size_t kMaxMemoryBytes = std::size_t{8} << 30;

Ort::MemoryInfo cpu_memory() { return Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault); }

Ort::Env& environment() {
  static Ort::Env env = [] {
    Ort::Env made(ORT_LOGGING_LEVEL_FATAL, "qtune");
    made.DisableTelemetryEvents();
    made.CreateAndRegisterAllocator(cpu_memory(), Ort::ArenaCfg(kMaxMemoryBytes, -1, -1, -1));
    return made;
  }();
  return env;
}

Ort::Session open_session(const onnx::ModelProto& proto, const std::filesystem::path& path) {
  Ort::SessionOptions options;
  options.SetGraphOptimizationLevel(ORT_DISABLE_ALL);
  options.SetLogSeverityLevel(ORT_LOGGING_LEVEL_FATAL);
  options.SetIntraOpNumThreads(1);
  options.DisableMemPattern();
  options.AddConfigEntry("session.use_env_allocators", "1");
  options.AddConfigEntry("session.disable_prepacking", "1");
  options.AddConfigEntry("session.model_external_initializers_file_folder_path",
                         std::filesystem::absolute(path).parent_path().c_str());
  const std::string bytes = proto.SerializeAsString();
  return {environment(), bytes.data(), bytes.size(), options};
}

/// Makes the answers the graph's only outputs, and returns their names.
std::vector<std::string> ask(onnx::GraphProto& graph, const std::vector<Question>& questions) {
  graph.clear_output();
  std::vector<std::string> answers;
  for (const Question& question : questions) {
    answers.push_back(text::format("qtune answer {}", answers.size()));
    onnx::NodeProto& node = *graph.add_node();
    node.set_op_type(question.shape_only ? "Shape" : "Identity");
    node.add_input(question.tensor);
    node.add_output(answers.back());
    graph.add_output()->set_name(answers.back());
  }
  return answers;
}

/// Drops whatever no output depends on, so an operator that ONNX Runtime lacks matters only on the way to one.
void prune(onnx::GraphProto& graph) {
  std::unordered_set<std::string> needed;
  for (const auto& output : graph.output()) needed.insert(output.name());
  const auto is_needed = [&](const std::string& name) { return !name.empty() && needed.contains(name); };
  for (const onnx::NodeProto& node : std::views::reverse(graph.node())) {
    if (std::ranges::none_of(node.output(), is_needed)) continue;
    for (std::string& name : reads_of(node)) needed.insert(std::move(name));
  }
  discard_if(*graph.mutable_node(), [&](const auto& node) { return std::ranges::none_of(node.output(), is_needed); });
  const auto is_unused = [&](const auto& tensor) { return !is_needed(tensor.name()); };
  discard_if(*graph.mutable_input(), is_unused);
  discard_if(*graph.mutable_initializer(), is_unused);
}

/// The value points into the array, which ONNX Runtime only reads.
Ort::Value borrow(const Array& array) {
  return Ort::Value::CreateTensor(cpu_memory(), const_cast<char*>(array.bytes.data()), array.bytes.size(),
                                  array.shape.data(), array.shape.size(),
                                  static_cast<ONNXTensorElementDataType>(array.element));
}

Array copy_of(const Ort::Value& value) {
  const auto info = value.GetTensorTypeAndShapeInfo();
  Array array{static_cast<Element>(info.GetElementType()), info.GetShape()};
  const std::size_t size = info.GetElementCount() * bytes_of(array.element);
  if (size != 0) array.bytes.assign(static_cast<const char*>(value.GetTensorRawData()), size);
  return array;
}

std::vector<Array> run(const Model& model, const onnx::ModelProto& proto, const Arrays& inputs,
                       const std::vector<std::string>& outputs) {
  Ort::Session session = open_session(proto, model.path);
  Ort::IoBinding binding(session);
  for (const auto& input : proto.graph().input()) {
    const Arrays& source = model.weights.contains(input.name()) ? model.weights : inputs;
    const auto array = source.find(input.name());
    if (array == source.end()) throw std::runtime_error(text::format("input '{}' is no numeric tensor", input.name()));
    binding.BindInput(input.name().c_str(), borrow(array->second));
  }
  for (const std::string& name : outputs) binding.BindOutput(name.c_str(), cpu_memory());
  session.Run(Ort::RunOptions().SetRunLogSeverityLevel(ORT_LOGGING_LEVEL_FATAL), binding);
  std::vector<Array> arrays;
  for (const Ort::Value& value : binding.GetOutputValues()) arrays.push_back(copy_of(value));
  return arrays;
}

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

/// Ones are a safe scale and divisor, a mask that hides nothing, and an index into all but the smallest table.
Arrays inputs_of_ones(const Model& model, const InputShapes& shapes) {
  Arrays arrays;
  for (const Input& input : model.inputs) {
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

std::vector<Array> evaluate_on_any_input(const Model& model, const InputShapes& shapes,
                                         const std::vector<Question>& questions) {
  Arrays inputs = inputs_of_ones(model, shapes);
  try {
    return evaluate(model, inputs, questions);
  } catch (const std::runtime_error& error) {
    // RoBERTa's table of token types has one row. Zeros are no general fallback: as a divisor, they would trap.
    if (std::string_view(error.what()).find("Gather") == std::string_view::npos) throw;
    for (auto& [name, array] : inputs) {
      if (array.element == Element::s64 || array.element == Element::s32) std::ranges::fill(array.bytes, '\0');
    }
    return evaluate(model, inputs, questions);
  }
}

}  // namespace

std::vector<Array> evaluate(const Model& model, const Arrays& inputs, const std::vector<Question>& questions) {
  InputShapes shapes;
  for (const auto& [name, array] : inputs) shapes[name] = array.shape;
  onnx::ModelProto proto = with_input_shapes(model, shapes);
  const std::vector<std::string> answers = ask(*proto.mutable_graph(), questions);
  prune(*proto.mutable_graph());
  try {
    return run(model, proto, inputs, answers);
  } catch (const Ort::Exception& error) {
    throw std::runtime_error(error.what());
  }
}

void probe(const Model& model, const InputShapes& shapes, const std::vector<std::string>& tensors, Graph& graph) {
  std::vector<Question> questions;
  std::unordered_set<std::string> seen{""};
  for (const std::string& name : tensors) {
    const bool has_type = graph[name].element != Element::unknown;
    if (!(has_type && graph[name].shape) && seen.insert(name).second) questions.push_back({name, has_type});
  }
  if (questions.empty()) return;

  const std::vector<Array> answers = evaluate_on_any_input(model, shapes, questions);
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

}  // namespace qtune::importer
