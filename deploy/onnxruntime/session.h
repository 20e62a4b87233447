// A rewritten model in ONNX Runtime, with all of its optimizations, as an application would run it.
#pragma once

#include <filesystem>

#include "formats/onnx/evaluate.h"
#include "graph/model.h"

namespace qtune::ort {

/// With a folder, the operators take their kernels from that output of tune build.
Registrar with_operators(const std::filesystem::path& kernels);

/// Where the operators' library is, for register_custom_ops_library.
std::filesystem::path operators_library();

struct Inference {
  Arrays outputs;         // one that is no tensor has no type
  double latency_ms = 0;  // the median
};

struct TimingOptions {
  Registrar registrar;
  int threads = 1;
  int repeat = 1;  // after one run that compiles, packs and warms up
};

/// Throws std::invalid_argument if ONNX Runtime refuses the model or the inputs.
Inference run_model(const Model& model, const Arrays& inputs, const TimingOptions& options);

}  // namespace qtune::ort
