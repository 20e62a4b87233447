// One node of a rewritten model, free of ONNX Runtime's headers.
#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "deploy/onnxruntime/operators/geometry.h"
#include "deploy/onnxruntime/operators/programs.h"

namespace qtune::ort {

struct Attributes {
  Workload workload;
  Permutations permutations;
  float lo = 0;  // as in a Match
  float hi = 0;
};

class NodeRunner {
 public:
  NodeRunner(Attributes attributes, std::shared_ptr<SharedKernel> program);

  /// Several threads may call it at once. It checks every input first, and throws std::invalid_argument.
  void run(const Inputs& inputs, const std::function<void*(const Extents&)>& make_output, qtune_executor executor);

 private:
  Attributes attributes_;
  std::shared_ptr<SharedKernel> program_;
  Product product_;
  std::vector<std::pair<Operand, std::size_t>> operands_;  // each with the position of its input
  std::mutex packing_;
  Memory packed_;  // constant weights, from the first run on
};

}  // namespace qtune::ort
