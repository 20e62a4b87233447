// The one place where ONNX Runtime's sessions are opened and run. It includes ONNX Runtime's header, which is slow to
// compile: session.h and evaluate.h offer the same on graphs and arrays.
#pragma once

#include <core/session/onnxruntime_cxx_api.h>

#include <stdexcept>

#include "formats/onnx/evaluate.h"

namespace qtune {

/// ONNX Runtime's message, without the file and the signature of the C++ function in which it arose.
struct RuntimeError : std::runtime_error {
  explicit RuntimeError(const Ort::Exception& error);

  bool is_bad_input;  // the model or its inputs are at fault
};

enum class RuntimeMode {
  once,        // as the model stands, in at most kMaxMemoryBytes, with no time spent on packing weights
  repeatedly,  // as the model stands
  optimized,   // with all fusions, as an application would run it
};

struct RuntimeSettings {
  RuntimeMode mode;
  std::string data_folder;  // of the model's external data
  int threads = 1;          // 0: all
  Registrar registrar;
};

/// Values by the names of their inputs.
using Feed = std::vector<std::pair<std::string, Ort::Value>>;

/// It prints nothing. Both functions throw RuntimeError.
class RuntimeSession {
 public:
  /// `model` is a serialized one, which has these outputs.
  RuntimeSession(const std::string& model, std::vector<std::string> outputs, const RuntimeSettings& settings);

  /// A value for each output.
  std::vector<Ort::Value> run(const Feed& feed);

 private:
  std::vector<std::string> outputs_;
  Ort::Session session_{nullptr};
};

/// The value points into the array, which ONNX Runtime only reads.
Ort::Value borrow(const Array& array);

/// A tensor's type and shape alone.
Array outline_of(const Ort::Value& value);

/// Strings are left out. A value that is no tensor gives an array of no type.
Array copy_of(const Ort::Value& value);

}  // namespace qtune
