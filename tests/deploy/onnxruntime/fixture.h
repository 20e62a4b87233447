// Runs tune infer as a user does, and the models that it saves as an application does.
#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <random>

#include "base/format.h"
#include "deploy/onnxruntime/operators/register.h"
#include "deploy/onnxruntime/session.h"
#include "examples/text_model.h"
#include "formats/numpy/npy.h"
#include "formats/onnx/load.h"
#include "formats/onnx/sample.h"
#include "runtime/files.h"
#include "tests/deploy/onnxruntime/models.h"
#include "tests/support/command.h"

namespace qtune::test {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

inline const fs::path kFixtures = QTUNE_SOURCE_DIR "/tests/deploy/onnxruntime/fixtures";

using Sizes = std::map<std::string, std::int64_t>;

inline Array random_array(Element element, const Extents& shape) {
  std::mt19937 generator(elements_of(shape));
  Array array{element, shape};
  for (std::int64_t i = elements_of(shape); i > 0; --i) {
    const std::uint32_t bits = generator();
    const float real = static_cast<float>(bits >> 8) * 0x1p-22F - 2;
    const void* const value = element == Element::f32 ? static_cast<const void*>(&real) : &bits;
    array.bytes.append(static_cast<const char*>(value), bytes_of(element));
  }
  return array;
}

/// The operators get only the functions that ONNX Runtime 1.17 has, so that calling a later one crashes here too.
inline void register_as_oldest(OrtSessionOptions* options) {
  static const OrtApi kOldest = [] {
    OrtApi api{};
    std::memcpy(&api, OrtGetApiBase()->GetApi(17), offsetof(OrtApi, SessionOptionsAppendExecutionProvider_VitisAI));
    return api;
  }();
  const OrtApiBase base{[](std::uint32_t) noexcept { return &kOldest; }, OrtGetApiBase()->GetVersionString};
  ASSERT_EQ(RegisterCustomOps(options, &base), nullptr);
}

inline Arrays run_saved(const fs::path& path, const Arrays& inputs) {
  const Model model = load_model(path);
  return ort::run_model(model, inputs, {.registrar = register_as_oldest, .threads = 2}).outputs;
}

/// Floats may differ by rounding, and by a rare step of a Quantize before them.
inline void expect_near(const Array& actual, const Array& expected) {
  ASSERT_EQ(actual.shape, expected.shape);
  EXPECT_LE(difference_of(actual, expected).error, actual.element == Element::f32 ? 0.01 : 0);
}

/// A user in a folder with model.onnx and in.npz, on a machine with a virtual T4.
class Infer : public testing::Test {
 protected:
  fs::path at(const std::string& name) const { return folder_.path() / name; }

  void write(const Text& model, const Sizes& sizes = {}) {
    write_text_model(text::format(R"(<ir_version: 9, opset_import: ["" : 19, "com.microsoft" : 1, "qtune" : 1]>
                                     test {} <float step = {{0.03}}, int8 zero = {{3}}, uint8 middle = {{128}}, {}> {{ {} }})",
                                  model.signature, model.constants, model.nodes),
                     at("model.onnx"));
    write_npz(at("in.npz"), inputs(sizes));
  }

  /// A dimension that `sizes` lacks is 3.
  Arrays inputs(const Sizes& sizes = {}) const {
    Arrays arrays;
    for (const Declaration& input : load_model(at("model.onnx")).inputs) {
      Extents shape;
      for (const auto& [extent, name] : *input.dimensions) {
        shape.push_back(extent.value_or(sizes.contains(name) ? sizes.at(name) : 3));
      }
      arrays[input.name] = random_array(input.element, shape);
    }
    return arrays;
  }

  Finished tune(Words words) const {
    words.insert(words.begin(), QTUNE_TUNE);
    return Command(words, folder_.path(), environment).finish();
  }

  /// Expects `status`. The target is the CPU and the files are the usual ones, unless the flags say otherwise.
  Finished infer(const Words& flags, int status = 0) const {
    Words words{"infer", "model.onnx", "--json"};
    for (const auto& [flag, usual] : Environment{{"--inputs", "in.npz"}, {"-o", "out.npz"}, {"--target", "cpu"}}) {
      if (std::ranges::count(flags, flag) == 0) words.insert(words.end(), {flag, usual});
    }
    words.insert(words.end(), flags.begin(), flags.end());
    Finished finished = tune(words);
    EXPECT_EQ(finished.status, status) << finished.err;
    return finished;
  }

  void expect_refusal(const Words& flags, const std::string& cause) const {
    const Finished finished = infer(flags, 2);
    EXPECT_THAT(finished.err, HasSubstr(cause));
    EXPECT_EQ(finished.out, "");
    EXPECT_FALSE(exists(at("out.npz")));
  }

  void expect_stock_outputs(const Arrays& outputs, const Arrays& given) const {
    const Model model = load_model(at("model.onnx"));
    ASSERT_EQ(outputs.size(), model.outputs.size());
    for (const auto& [name, array] : outputs) expect_near(array, evaluate(model.graph, given, {{name}})[0]);
  }

  /// Also leaves saved.onnx.
  void expect_replaced(int nodes, Words flags = {}) const {
    flags.insert(flags.end(), {"--check", "--save", "saved.onnx"});
    EXPECT_THAT(infer(flags).out, HasSubstr(text::format("\"replaced\": {},", nodes)));
    expect_stock_outputs(read_npz(at("out.npz")), read_npz(at("in.npz")));
  }

  std::int64_t count_saved(const std::string& op) const {
    return std::ranges::count(load_model(at("saved.onnx")).graph.nodes, op, &Node::op);
  }

  /// dense(), as if it had been saved with these attributes.
  void write_operator(const std::string& attributes, const std::string& operands = R"(x, w, "", zero)") {
    write(dense());
    fs::rename(at("model.onnx"), at("original.onnx"));
    write({"(int8[rows, columns] x) => (int32[rows, 6] y)", dense().constants,
           text::format("y = qtune.ProductS32<{}>({})", attributes, operands)});
    fs::rename(at("model.onnx"), at("saved.onnx"));
    fs::rename(at("original.onnx"), at("model.onnx"));
  }

  std::string refusal_of_saved(const Arrays& given) const try {
    run_saved(at("saved.onnx"), given);
    return "it ran";
  } catch (const std::exception& error) {
    return error.what();
  }

  Environment environment{{"LD_LIBRARY_PATH", QTUNE_VIRTUAL_GPU_DIR}, {"QTUNE_VIRTUAL_GPU", "t4"}, {"CXX", ""}};

 private:
  TemporaryFolder folder_;
};

}  // namespace qtune::test
