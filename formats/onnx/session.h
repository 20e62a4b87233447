// Asks ONNX Runtime the same questions of many inputs.
#pragma once

#include <memory>
#include <vector>

#include "formats/onnx/evaluate.h"

namespace qtune::importer {

/// Runs the skeleton as it stands: nothing is fused. It reads the model's weights in place, so the model must outlive
/// it. Both functions throw std::runtime_error.
class Session {
 public:
  /// 0 threads are all.
  Session(const Model& model, const Skeleton& skeleton, const std::vector<Question>& questions, int threads);

  /// One answer for each question.
  std::vector<Array> run(const Arrays& inputs) const;

  /// The same, of a value for each input that the answers need, in the graph's order.
  std::vector<Array> run(const std::vector<const Array*>& inputs) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace qtune::importer
