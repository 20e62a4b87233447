#include "tests/graph/fixture.h"

#include <stdexcept>

#include "base/format.h"
#include "examples/text_model.h"
#include "tasks/key.h"
#include "tests/graph/agreement.h"

namespace qtune {

void ModelTest::SetUp() { testing::internal::CaptureStderr(); }

void ModelTest::TearDown() { EXPECT_EQ(testing::internal::GetCapturedStderr(), ""); }

std::filesystem::path ModelTest::write(const ModelText& text) const {
  constexpr std::string_view kConstants =
      "float a_step = {0.02}, float y_step = {0.01}, float w_scale, float[6] ws_scale, float[6] bias, "
      "int32[6] int_bias, int8[32, 6] w, int8[6, 32] w_nk, int8 s0 = {0}, int8 s5 = {5}, uint8 u0 = {0}, "
      "uint8 u120 = {120}";
  const std::filesystem::path path = folder() / "model.onnx";
  write_text_model(text::format(R"(<ir_version: 10, opset_import: ["" : {}, "com.microsoft" : 1, "custom" : 1]>
                                  test ({}) => ({}) <{}{}{}> {{ {} }} {})",
                                text.opset, text.inputs, text.outputs, kConstants, text.constants.empty() ? "" : ", ",
                                text.constants, text.nodes, text.functions),
                   path);
  return path;
}

std::string ModelTest::checked_key(const ModelText& text, const ShapeOptions& shapes) const {
  const std::filesystem::path path = write(text);
  const TaskList list = extract_tasks(path, shapes).tasks;
  EXPECT_EQ(list.tasks().size(), 1);
  EXPECT_THAT(list.skipped(), testing::IsEmpty());
  expect_agreement(path, shapes);
  return key_of(list.tasks().front().workload);
}

std::string ModelTest::reason(ModelText text) const {
  text.inputs += ", int8[1, 32] good_a";
  text.nodes += " good_y = MatMulInteger(good_a, w)";
  text.outputs += ", good_y";
  const Extraction extraction = extract_tasks(write(text), {});
  EXPECT_THAT(counted_keys(extraction), testing::ElementsAre("1 dense:m=1,n=6,k=32"));
  const std::vector<Skipped>& skipped = extraction.tasks.skipped();
  return skipped.size() == 1 ? skipped.front().reason : text::format("{} nodes were skipped", skipped.size());
}

std::string ModelTest::refusal(const std::filesystem::path& model, const ShapeOptions& shapes) const {
  try {
    extract_tasks(model, shapes);
  } catch (const std::invalid_argument& error) {
    std::string message = error.what();
    EXPECT_EQ(message.find('\n'), std::string::npos) << message;
    const std::string prefix = folder().string() + "/";
    const std::size_t at = message.find(prefix);
    return at == std::string::npos ? message : message.erase(at, prefix.size());
  }
  return "the model was accepted";
}

std::vector<std::string> counted_keys(const Extraction& extraction) {
  std::vector<std::string> keys;
  for (const Task& task : extraction.tasks.tasks())
    keys.push_back(text::format("{} {}", task.count, key_of(task.workload)));
  return keys;
}

void expect_agreement(const std::filesystem::path& model, const ShapeOptions& shapes) {
  const std::vector<Agreement> agreements = measure_agreement(model, shapes);
  EXPECT_FALSE(agreements.empty());
  for (const Agreement& agreement : agreements) {
    EXPECT_LE(agreement.error, agreement.allowed) << agreement.node << ": " << agreement.key;
    EXPECT_GE(agreement.distinct, 4) << agreement.node << " is saturated, so its agreement means nothing";
  }
}

}  // namespace qtune
