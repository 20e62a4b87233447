#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <string>
#include <vector>

#include "formats/onnx/extract.h"
#include "runtime/files.h"

namespace qtune {

/// The parts of a small model, in ONNX's text syntax. Every model also has these constants:
///
///   float a_step, y_step, w_scale;  float[6] ws_scale, bias;  int32[6] int_bias;  int8[32, 6] w;  int8[6, 32] w_nk
///   int8 s0 = 0, s5 = 5;  uint8 u0 = 0, u120 = 120
struct ModelText {
  std::string inputs = "int8[4, 32] a";
  std::string constants;  // more of them; one without a value gets random ones
  std::string nodes;
  std::string outputs = "y";
  int opset = 21;
  std::string functions;
};

/// Gives each test a folder of its own, and fails one during which anything is printed.
class ModelTest : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  const std::filesystem::path& folder() const { return folder_.path(); }

  /// Writes model.onnx in the folder.
  std::filesystem::path write(const ModelText& text) const;

  /// The key of the model's one task, which is first held against ONNX Runtime.
  std::string checked_key(const ModelText& text, const ShapeOptions& shapes = {}) const;

  /// Why the model's one skipped node was skipped. A good node is added, so that the model is not refused.
  std::string reason(ModelText text) const;

  /// The message with which the model is refused, less the folder's name.
  std::string refusal(const std::filesystem::path& model, const ShapeOptions& shapes = {}) const;

 private:
  TemporaryFolder folder_;
};

/// "2 dense:m=..." for each task.
std::vector<std::string> counted_keys(const Extraction& extraction);

void expect_agreement(const std::filesystem::path& model, const ShapeOptions& shapes = {});

}  // namespace qtune
