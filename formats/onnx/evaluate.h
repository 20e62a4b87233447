// Asks ONNX Runtime about tensors inside a model, by running the nodes that lead to them.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "formats/onnx/model.h"

struct OrtSessionOptions;

namespace qtune::importer {

/// Shapes that need more fail in ONNX Runtime's allocator, and not by the kernel's killing the process.
inline constexpr std::size_t kMaxMemoryBytes = std::size_t{8} << 30;

struct Question {
  std::string tensor;
  bool shape_only = false;  // the answer is then the shape, as a vector of s64
};

/// Registers custom operators.
using Prepare = std::function<void(OrtSessionOptions*)>;

/// One answer for each question, from the skeleton as it stands: nothing is fused. Throws std::runtime_error.
std::vector<Array> evaluate(const Model& model, const Skeleton& skeleton, const Arrays& inputs,
                            const std::vector<Question>& questions, const Prepare& prepare = {});

}  // namespace qtune::importer
