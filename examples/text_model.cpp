#include "examples/text_model.h"

#include <onnx/defs/parser.h>

#include <fstream>
#include <random>
#include <set>
#include <stdexcept>

namespace qtune {
namespace {

template <class Value>
void append(std::string& bytes, Value value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

/// Uses the generator's bits directly: the standard fixes those, and not what a distribution makes of them.
void append_random(onnx::TensorProto& tensor, std::uint32_t bits) {
  std::string& bytes = *tensor.mutable_raw_data();
  const float fraction = static_cast<float>(bits >> 8) * 0x1p-24F;
  switch (tensor.data_type()) {
    case onnx::TensorProto::INT8:
    case onnx::TensorProto::UINT8: return append(bytes, static_cast<std::uint8_t>(bits));
    case onnx::TensorProto::INT32: return append(bytes, static_cast<std::int32_t>(bits % 8192) - 4096);
    case onnx::TensorProto::FLOAT:
      return append(bytes, tensor.name().ends_with("scale") ? (1 + fraction) * 0x1p-11F : fraction - 0.5F);
    default: throw std::runtime_error("tensor '" + tensor.name() + "' has a type with no random values; give it some");
  }
}

onnx::TensorProto random_tensor(const onnx::ValueInfoProto& declaration) {
  onnx::TensorProto tensor;
  tensor.set_name(declaration.name());
  tensor.set_data_type(declaration.type().tensor_type().elem_type());
  std::int64_t count = 1;
  for (const auto& dimension : declaration.type().tensor_type().shape().dim()) {
    tensor.add_dims(dimension.dim_value());
    count *= dimension.dim_value();
  }
  std::seed_seq seed(declaration.name().begin(), declaration.name().end());
  std::mt19937 generator(seed);
  for (std::int64_t i = 0; i < count; ++i) append_random(tensor, generator());
  return tensor;
}

}  // namespace

void write_text_model(const std::string& text, const std::filesystem::path& path) {
  onnx::ModelProto model;
  const auto status = onnx::OnnxParser::Parse(model, text.c_str());
  if (!status.IsOK()) throw std::runtime_error(status.ErrorMessage());

  onnx::GraphProto& graph = *model.mutable_graph();
  std::set<std::string> written;
  for (const auto& node : graph.node()) written.insert(node.output().begin(), node.output().end());
  google::protobuf::RepeatedPtrField<onnx::ValueInfoProto> declarations;
  declarations.Swap(graph.mutable_value_info());
  for (const onnx::ValueInfoProto& declaration : declarations) {
    if (written.contains(declaration.name())) {
      *graph.add_value_info() = declaration;
    } else {
      *graph.add_initializer() = random_tensor(declaration);
    }
  }

  std::ofstream file(path, std::ios::binary);
  if (!model.SerializeToOstream(&file) || !file.flush()) {
    throw std::runtime_error("cannot write '" + path.string() + "'; check that its folder exists and has room");
  }
}

}  // namespace qtune
