#include "formats/onnx/session.h"

#include <algorithm>

#include "formats/onnx/proto.h"
#include "formats/onnx/runtime.h"

namespace qtune {

struct Session::State {
  std::vector<Declaration> inputs;
  Weights weights;
  RuntimeSession session;
};

Session::Session(const Graph& graph, const std::vector<Question>& questions, int threads) {
  const Graph asked = answering(graph, questions);
  const Weights weights = weights_of(asked);
  std::vector<std::string> answers(questions.size());
  std::ranges::transform(asked.scope().outputs, answers.begin(), &Declaration::name);
  state_ = std::make_shared<State>(asked.scope().inputs, weights,
                                   RuntimeSession(proto_of(asked, weights).SerializeAsString(), answers,
                                                  {RuntimeMode::repeatedly, graph.data_folder, threads}));
}

std::vector<Array> Session::run(const Arrays& inputs) const {
  std::vector<const Array*> arrays;
  arrays.reserve(state_->inputs.size());
  for (const Declaration& input : state_->inputs) arrays.push_back(&inputs.at(input.name));
  return run(arrays);
}

std::vector<Array> Session::run(const std::vector<const Array*>& inputs) const {
  Feed feed;
  for (std::size_t i = 0; i < inputs.size(); ++i) feed.emplace_back(state_->inputs[i].name, borrow(*inputs[i]));
  for (const auto& [name, constant] : state_->weights) feed.emplace_back(name, borrow(constant->array));
  std::vector<Array> arrays;
  for (const Ort::Value& value : state_->session.run(feed)) arrays.push_back(copy_of(value));
  return arrays;
}

}  // namespace qtune
