// A rewritten model in ONNX Runtime, with all of its optimizations, as an application would run it.
#pragma once

#include <filesystem>
#include <memory>

#include "formats/onnx/evaluate.h"

namespace qtune::ort {

/// With a folder, the operators take their kernels from that output of tune build.
importer::Prepare with_operators(const std::filesystem::path& kernels);

/// Where the operators' library is, for register_custom_ops_library.
std::filesystem::path operators_library();

struct Inference {
  importer::Arrays outputs;  // those that are tensors
  double latency_ms = 0;     // the median
};

struct RunOptions {
  importer::Prepare prepare;
  int threads = 1;
  int repeat = 1;  // after one run that compiles, packs and warms up
};

/// Throws std::invalid_argument if ONNX Runtime refuses the model or the inputs.
Inference infer(const importer::Model& model, const importer::Skeleton& rewritten, const importer::Arrays& inputs,
                const RunOptions& options);

}  // namespace qtune::ort
