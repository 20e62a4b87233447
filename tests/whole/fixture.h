// Small models, and their recipes run by the operators' references. That needs no compiler, and each kernel equals its
// reference to the bit.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "formats/onnx/whole.h"
#include "runtime/files.h"

namespace qtune::test {

/// The parts of a model, in ONNX's text syntax. Each tensor whose name begins with y is an output. Every model has
/// these constants:
///
///   float step = 0.031, fine = 0.0073, half = 0.5, one = 1;  int8 s0 = 0, s5 = 5;  uint8 u120 = 120
struct ModelText {
  std::string inputs;
  std::string constants;  // more of them; one without a value gets random ones
  std::string nodes;
  int opset = 21;
};

class TextModel {
 public:
  explicit TextModel(const ModelText& text);

  std::filesystem::path folder() const { return folder_.path(); }
  std::filesystem::path path() const { return folder() / "model.onnx"; }

  whole::Lowered lower() const;

  /// The outputs by ONNX Runtime, which fuses nothing.
  Arrays expected() const;

  /// Changes one element of an input.
  template <class Number>
  void set(const std::string& input, std::size_t position, Number value) {
    inputs.at(input).bytes.replace(position * sizeof value, sizeof value, reinterpret_cast<const char*>(&value),
                                   sizeof value);
  }

  /// Random: reals from -2 to 2, 8-bit integers of their whole range, and wider ones from 0 to 3. An input whose name
  /// begins with "mask" has 0 in its last element, and 1 in the others.
  Arrays inputs;

 private:
  TemporaryFolder folder_;
  Model model_;
};

struct Inference {
  std::vector<std::string> buffers;
  Arrays outputs;
  std::string complaint;  // of the first fault that was raised
};

/// Throws std::out_of_range if a call would reach outside a buffer.
Inference run_references(const whole::Recipe& recipe, const Arrays& inputs);

/// Each call must pass what --check does.
void expect_calls_agree(const TextModel& model, const whole::Lowered& lowered, const Inference& inference);

/// So must the outputs, at the end of the whole model. They may differ more if it quantizes on the way.
void expect_agreement(const TextModel& model);
inline void expect_agreement(const ModelText& text) { expect_agreement(TextModel(text)); }

/// The operator of each call. The model is first held against ONNX Runtime.
std::vector<std::string> checked_calls(const ModelText& text);

/// BERT's embeddings, and that many of its layers with static quantization, for the inputs `ids` and `mask`.
ModelText static_transformer(int layers);

}  // namespace qtune::test
