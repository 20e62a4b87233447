#include "formats/onnx/session.h"

#include "formats/onnx/proto.h"
#include "formats/onnx/values.h"

namespace qtune::importer {

struct Session::State {
  const Model& model;
  std::vector<std::string> inputs;  // weights too
  std::vector<std::string> answers;
  Ort::Session session{nullptr};
};

Session::Session(const Model& model, const Skeleton& skeleton, const std::vector<Question>& questions, int threads) try
    : state_(std::make_shared<State>(model)) {
  onnx::ModelProto proto = *skeleton;
  onnx::GraphProto& graph = *proto.mutable_graph();
  state_->answers = ask(graph, questions);
  const std::unordered_set<std::string> needed = prune(graph);
  const auto is_unused = [&](const auto& named) { return !needed.contains(named.name()); };
  discard_if(*graph.mutable_input(), is_unused);
  discard_if(*graph.mutable_initializer(), is_unused);
  graph.clear_value_info();  // its shapes may be those of the export
  for (const auto& input : graph.input()) state_->inputs.push_back(input.name());

  Ort::SessionOptions options = options_for(model);
  options.SetGraphOptimizationLevel(ORT_DISABLE_ALL).SetIntraOpNumThreads(threads).DisableMemPattern();
  options.AddConfigEntry("session.force_spinning_stop", "1");  // the caller works between runs
  if (threads == 1) options.DisableCpuMemArena();              // there may be hundreds of these
  state_->session = open_session(proto.SerializeAsString(), options);
} catch (const Ort::Exception& error) {
  throw std::runtime_error(complaint_of(error));
}

std::vector<Array> Session::run(const Arrays& inputs) const {
  std::vector<const Array*> arrays;
  arrays.reserve(state_->inputs.size());
  for (const std::string& name : state_->inputs) {
    arrays.push_back(&(inputs.contains(name) ? inputs : state_->model.weights).at(name));
  }
  return run(arrays);
}

std::vector<Array> Session::run(const std::vector<const Array*>& inputs) const try {
  Ort::IoBinding binding(state_->session);
  for (std::size_t i = 0; i < inputs.size(); ++i) binding.BindInput(state_->inputs[i].c_str(), borrow(*inputs[i]));
  const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  for (const std::string& name : state_->answers) binding.BindOutput(name.c_str(), memory);
  state_->session.Run(Ort::RunOptions().SetRunLogSeverityLevel(ORT_LOGGING_LEVEL_FATAL), binding);
  std::vector<Array> arrays;
  for (const Ort::Value& value : binding.GetOutputValues())
    arrays.push_back(value.IsTensor() ? copy_of(value) : Array());
  return arrays;
} catch (const Ort::Exception& error) {
  throw std::runtime_error(complaint_of(error));
}

}  // namespace qtune::importer
