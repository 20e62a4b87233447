#include "formats/onnx/evaluate.h"

#include <algorithm>
#include <regex>
#include <stdexcept>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "formats/onnx/proto.h"
#include "formats/onnx/values.h"
#include "base/format.h"

namespace qtune::importer {
namespace {

/// The time that ONNX Runtime takes to open a graph grows with the square of its size, so a large one runs in stages.
constexpr int kStageNodes = 1024;

using Values = std::unordered_map<std::string, Ort::Value>;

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

/// Its type and shape alone.
Array outline_of(const Ort::Value& value) {
  const auto info = value.GetTensorTypeAndShapeInfo();
  return {static_cast<Element>(info.GetElementType()), info.GetShape()};
}

/// Runs a graph's nodes a stage at a time, and holds the values that pass from one to a later one.
class Stages {
 public:
  Stages(const Model& model, const onnx::ModelProto& proto, const Arrays& inputs, const Prepare& prepare)
      : options_(options_for(model)), proto_(proto) {
    options_.SetGraphOptimizationLevel(ORT_DISABLE_ALL).SetIntraOpNumThreads(1).DisableMemPattern();
    options_.AddConfigEntry("session.use_env_allocators", "1").AddConfigEntry("session.disable_prepacking", "1");
    if (prepare) prepare(options_);
    const onnx::GraphProto& graph = proto.graph();
    for (int i = 0; i < graph.node_size(); ++i) {
      for (const std::string& name : reads_of(graph.node(i))) last_readers_[name] = i;
    }
    for (const auto& output : graph.output()) last_readers_[output.name()] = graph.node_size();
    last_readers_.erase("");
    for (const auto& tensor : graph.initializer()) initializers_[tensor.name()] = &tensor;
    for (const Arrays* arrays : {&model.weights, &inputs}) {
      for (const auto& [name, array] : *arrays) values_.emplace(name, borrow(array));
    }
  }

  Values run() && {
    for (int begin = 0; begin < proto_.graph().node_size();) {
      const int end = end_of_stage(begin);
      run(stage(begin, end), end);
      begin = end;
    }
    return std::move(values_);
  }

 private:
  int last_reader(const std::string& name) const { return last_readers_.contains(name) ? last_readers_.at(name) : -1; }

  /// Only tensors can pass between stages, so one goes on while a sequence or an optional may be in use.
  int end_of_stage(int begin) const {
    int end = begin + kStageNodes;
    for (int i = begin; i < std::min(end, proto_.graph().node_size()); ++i) {
      const std::string& op = proto_.graph().node(i).op_type();
      if (op.find("Sequence") == std::string::npos && op != "Optional" && op != "Loop" && op != "If") continue;
      for (const std::string& name : proto_.graph().node(i).output()) end = std::max(end, last_reader(name) + 1);
    }
    return std::min(end, proto_.graph().node_size());
  }

  void declare(onnx::GraphProto& graph, const std::string& name) const {
    if (initializers_.contains(name)) *graph.add_initializer() = *initializers_.at(name);
    if (values_.contains(name)) declare_input(graph, name, outline_of(values_.at(name)));
  }

  onnx::ModelProto stage(int begin, int end) const {
    onnx::ModelProto stage;
    stage.set_ir_version(proto_.ir_version());
    *stage.mutable_opset_import() = proto_.opset_import();
    onnx::GraphProto& graph = *stage.mutable_graph();
    std::unordered_set<std::string> declared;
    for (int i = begin; i < end; ++i) {
      const onnx::NodeProto& node = *graph.add_node() = proto_.graph().node(i);
      for (const std::string& name : reads_of(node)) {
        if (declared.insert(name).second) declare(graph, name);
      }
      for (const std::string& name : node.output()) {
        if (last_reader(name) >= end) graph.add_output()->set_name(name);
      }
    }
    return stage;
  }

  void run(const onnx::ModelProto& stage, int end) {
    Ort::Session session = open_session(stage.SerializeAsString(), options_);
    Ort::IoBinding binding(session);
    for (const auto& input : stage.graph().input()) binding.BindInput(input.name().c_str(), values_.at(input.name()));
    for (const auto& output : stage.graph().output()) binding.BindOutput(output.name().c_str(), cpu_memory());
    session.Run(Ort::RunOptions().SetRunLogSeverityLevel(ORT_LOGGING_LEVEL_FATAL), binding);
    int position = 0;
    for (Ort::Value& value : binding.GetOutputValues()) {
      values_.insert_or_assign(stage.graph().output(position++).name(), std::move(value));
    }
    for (const auto& input : stage.graph().input()) {
      if (last_reader(input.name()) < end) values_.erase(input.name());
    }
  }

  Ort::SessionOptions options_;
  const onnx::ModelProto& proto_;
  std::unordered_map<std::string, int> last_readers_;
  std::unordered_map<std::string, const onnx::TensorProto*> initializers_;
  Values values_;
};

}  // namespace

std::vector<std::string> ask(onnx::GraphProto& graph, const std::vector<Question>& questions) {
  graph.clear_output();
  std::vector<std::string> answers;
  std::unordered_multimap<std::string, onnx::NodeProto> waiting;
  for (const Question& question : questions) {
    answers.push_back(text::format("qtune answer {}", answers.size()));
    onnx::NodeProto& node = waiting.emplace(question.tensor, onnx::NodeProto())->second;
    node.set_op_type(question.shape_only ? "Shape" : "Identity");
    node.add_input(question.tensor);
    node.add_output(answers.back());
    graph.add_output()->set_name(answers.back());
  }
  google::protobuf::RepeatedPtrField<onnx::NodeProto> nodes;
  nodes.Swap(graph.mutable_node());
  for (const onnx::NodeProto& node : nodes) {
    *graph.add_node() = node;
    for (const std::string& output : node.output()) {
      while (auto asked = waiting.extract(output)) *graph.add_node() = std::move(asked.mapped());
    }
  }
  for (auto& [tensor, node] : waiting) *graph.add_node() = std::move(node);
  return answers;
}

Ort::SessionOptions options_for(const Model& model) {
  environment();  // the options log through it
  Ort::SessionOptions options;
  options.SetLogSeverityLevel(ORT_LOGGING_LEVEL_FATAL);
  options.AddConfigEntry("session.model_external_initializers_file_folder_path", model.data_folder.c_str());
  return options;
}

Ort::Session open_session(const std::string& bytes, const Ort::SessionOptions& options) {
  return {environment(), bytes.data(), bytes.size(), options};
}

std::string complaint_of(const Ort::Exception& error) {
  // As in "/src/onnxruntime/core/graph.cc:46 void Check(const std::function<int(int)>&) const [with T = int] ".
  static const std::regex kOrigin(R"(/\S+\.(cc|h):\d+ [^(]{1,400}\([^()]{0,800}(\([^()]{0,200}\)[^()]{0,800})*\))"
                                  R"(( const)?( \[with [^\]]{0,800}\])? )");
  return std::regex_replace(error.what(), kOrigin, "");
}

Ort::Value borrow(const Array& array) {
  return Ort::Value::CreateTensor(cpu_memory(), const_cast<char*>(array.bytes.data()), array.bytes.size(),
                                  array.shape.data(), array.shape.size(),
                                  static_cast<ONNXTensorElementDataType>(array.element));
}

Array copy_of(const Ort::Value& value) {
  Array array = outline_of(value);
  const std::size_t size = elements_of(array.shape) * bytes_of(array.element);
  if (size != 0) array.bytes.assign(static_cast<const char*>(value.GetTensorRawData()), size);
  return array;
}

std::vector<Array> evaluate(const Model& model, const Skeleton& skeleton, const Arrays& inputs,
                            const std::vector<Question>& questions, const Prepare& prepare) {
  onnx::ModelProto proto = *skeleton;
  const std::vector<std::string> answers = ask(*proto.mutable_graph(), questions);
  prune(*proto.mutable_graph());  // so an operator that ONNX Runtime lacks matters only on the way to an answer
  try {
    const Values values = Stages(model, proto, inputs, prepare).run();
    std::vector<Array> arrays;
    arrays.reserve(answers.size());
    for (const std::string& name : answers) arrays.push_back(copy_of(values.at(name)));
    return arrays;
  } catch (const Ort::Exception& error) {
    throw std::runtime_error(complaint_of(error));
  }
}

}  // namespace qtune::importer
