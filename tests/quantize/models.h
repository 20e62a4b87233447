// Small float models in ONNX's text syntax, and samples for them.
#pragma once

#include <random>

#include "base/format.h"
#include "examples/text_model.h"
#include "formats/numpy/npy.h"
#include "quantize/floats.h"
#include "tests/cli/shell.h"

namespace qtune::test {

inline Array normal(const Extents& shape, std::uint32_t seed, float deviation = 1) {
  std::mt19937 random(seed);
  Array array = quantize::zeros(shape);
  for (float& value : quantize::floats(array)) value = std::normal_distribution<float>(0, deviation)(random);
  return array;
}

/// As in "float[2] name = {1, 2}".
inline std::string literal(std::string_view type, std::string_view name, const Array& array) {
  std::string shape;
  std::string values;
  for (const std::int64_t extent : array.shape) shape += (shape.empty() ? "[" : ", ") + std::to_string(extent);
  for (const float value : quantize::floats(array)) {
    values += (values.empty() ? "" : ", ") +
              (type == "float" ? text::format("{:.9e}", value) : text::format("{:.0f}", value));
  }
  return text::format("{}{}{} {} = {{{}}}", type, shape, shape.empty() ? "" : "]", name, values);
}

class ModelShell : public Shell {
 protected:
  void write(const std::string& file, const std::string& signature, const std::string& constants,
             const std::string& nodes, int opset = 17) const {
    write_text_model(
        text::format(
            R"(<ir_version: 8, opset_import: ["" : {}, "com.microsoft" : 1, "ai.onnx.ml" : 1]> model {} <{}> {{{}}})",
            opset, signature, constants, nodes),
        at(file));
  }

  /// In the folder `data`.
  void write_samples(int count, const std::function<Array(int)>& x) const {
    std::filesystem::create_directory(at("data"));
    for (int i = 0; i < count; ++i) write_npz(at(text::format("data/{}.npz", i)), {{"x", x(i)}});
  }

  nlohmann::json compare(const std::string& model = "float.onnx", const std::string& other = "int8.onnx") const {
    return tune_json({"compare", model, other, "--data", "data"});
  }
};

}  // namespace qtune::test
