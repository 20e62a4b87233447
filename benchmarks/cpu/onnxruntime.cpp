#include <onnxruntime/core/session/onnxruntime_cxx_api.h>

#include <memory>

#include "base/format.h"
#include "benchmarks/cpu/peers.h"
#include "examples/text_model.h"
#include "runtime/files.h"

namespace qtune::bench {
namespace {

ONNXTensorElementDataType element_type(Type type) {
  switch (type) {
    case Type::s8: return ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8;
    case Type::u8: return ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8;
    case Type::s32: return ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32;
    default: return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
  }
}

std::string_view onnx_name(Type type) {
  if (is_8bit(type)) return type == Type::s8 ? "int8" : "uint8";
  return type == Type::s32 ? "int32" : "float";
}

using Extents = std::vector<std::int64_t>;

std::string joined(const Extents& extents) {
  std::string text;
  for (const std::int64_t extent : extents) text += (text.empty() ? "" : ", ") + std::to_string(extent);
  return "[" + text + "]";
}

struct Shapes {
  explicit Shapes(const Product& product) {
    const auto [m, n, k] = gemm_of(product);
    if (const auto* const conv = std::get_if<Convolution>(&product.shape)) {
      a = {conv->batch, conv->y.size, conv->x.size, conv->channels};
      w = {conv->filters, conv->channels / conv->groups, conv->y.taps, conv->x.taps};
      out = {conv->batch, conv->outputs(conv->y), conv->outputs(conv->x), conv->filters};
      return;
    }
    a = {m, k}, w = {k, n}, out = {m, n};
    if (const auto* const batched = std::get_if<BatchMatmul>(&product.shape)) {
      for (Extents* extents : {&a, &w, &out}) extents->insert(extents->begin(), batched->batch * batched->heads);
    }
  }

  Extents a, w, out;
};

/// One node for each copy of the weights, so that a call's overhead is shared as it is in a real model. The operator
/// is the fused one that ONNX Runtime's optimizer would choose.
class Model {
 public:
  Model(const PeerProblem& problem, int copies, int threads) : problem_(problem), out_(problem.expected.size()) {
    const Product& product = problem_.product;
    Operands& operands = problem_.operands;
    const Shapes shapes(product);
    const std::int64_t n = shapes.out.back();
    const std::int64_t scales = product.constant_weights ? n : 1;
    if (!product.epilogue.has(steps::kBiasF32)) operands.set("bias_f32", std::vector<float>(n));
    if (!product.epilogue.has(steps::kBiasI32)) operands.set("bias_i32", std::vector<std::int32_t>(n));
    if (operands.elements<float>("w_scale").size() == 1)
      operands.set("w_scale", std::vector(n, operands.scalar<float>("w_scale")));
    if (product.a_zero == ZeroPoint::none) operands.set("a_zero", Bytes(1));
    if (product.w_zero == ZeroPoint::none) operands.set("w_zero", Bytes(1));
    if (operands.bytes("w_zero").size() == 1) operands.set("w_zero", Bytes(n, operands.bytes("w_zero").front()));
    // ONNX Runtime only reads these.
    const auto address = [&](const char* name) { return const_cast<std::uint8_t*>(operands.bytes(name).data()); };
    declare("a_scale", Type::f32, {1}, address("a_scale"));
    declare("a_zero", Type::u8, {1}, address("a_zero"));
    declare("w_scale", Type::f32, {scales}, address("w_scale"));
    declare("w_zero", product.w, {scales}, address("w_zero"));
    declare("bias", Type::f32, {n}, address("bias_f32"));
    declare("bias_i32", Type::s32, {n}, address("bias_i32"));
    declare("out_scale", Type::f32, {1}, address("out_scale"));
    declare("out_zero", Type::u8, {1}, address("out_zero"));  // the low byte of the integer

    std::string nodes;
    std::string inputs = "uint8" + joined(shapes.a) + " a";
    std::string outputs;
    for (int copy = 0; copy < copies; ++copy) {
      const std::string w = text::format("w{}", copy);
      weights_.push_back(operands.bytes("w"));
      if (product.constant_weights) declare(w, product.w, shapes.w, weights_.back().data());
      if (!product.constant_weights) inputs += text::format(", {}{} {}", onnx_name(product.w), joined(shapes.w), w);
      nodes += text::format("out{} = {}\n", copy, node_on(w));
      outputs += text::format("{}{}{} out{}", copy == 0 ? "" : ", ", onnx_name(product.out), joined(shapes.out), copy);
    }
    const TemporaryFolder folder;
    write_text_model(text::format(R"(<ir_version: 9, opset_import: ["" : 17, "com.microsoft" : 1]>)"
                                  "task ({}) => ({}) <{}> {{\n{}}}",
                                  inputs, outputs, declarations_, nodes),
                     folder.path() / "task.onnx");
    options_.SetIntraOpNumThreads(threads);
    options_.AddConfigEntry("session.force_spinning_stop", "1");  // between calls, when the others are timed
    session_ = Ort::Session(environment_, (folder.path() / "task.onnx").c_str(), options_);
    binding_ = Ort::IoBinding(session_);
    binding_.BindInput("a", tensor(Type::u8, shapes.a, address("a")));
    for (int copy = 0; copy < copies; ++copy) {
      binding_.BindOutput(text::format("out{}", copy).c_str(), tensor(product.out, shapes.out, out_.data()));
      if (product.constant_weights) continue;
      binding_.BindInput(text::format("w{}", copy).c_str(), tensor(product.w, shapes.w, weights_[copy].data()));
    }
  }

  void run() { session_.Run(Ort::RunOptions(), binding_); }
  const Bytes& output() const { return out_; }

 private:
  std::string node_on(const std::string& w) const {
    const Type out = problem_.product.out;
    if (const auto* const conv = std::get_if<Convolution>(&problem_.product.shape)) {
      const Axis& y = conv->y;
      const Axis& x = conv->x;
      return text::format(
          "com.microsoft.QLinearConv<channels_last = 1, group = {}, strides = {}, dilations = {}, pads = {}>"
          "(a, a_scale, a_zero, {}, w_scale, w_zero, out_scale, out_zero{})",
          conv->groups, joined({y.stride, x.stride}), joined({y.dilation, x.dilation}),
          joined({y.pad_before, x.pad_before, y.pad_after, x.pad_after}), w,
          problem_.product.epilogue.has(steps::kBiasI32) ? ", bias_i32" : "");
    }
    if (problem_.product.epilogue.has(steps::kBiasI32)) {
      return text::format("com.microsoft.QGemm(a, a_scale, a_zero, {}, w_scale, w_zero, bias_i32{})", w,
                          out == Type::u8 ? ", out_scale, out_zero" : "");
    }
    if (out == Type::s32) return text::format("MatMulInteger(a, {}, a_zero, w_zero)", w);
    if (out == Type::u8)
      return text::format("QLinearMatMul(a, a_scale, a_zero, {}, w_scale, w_zero, out_scale, out_zero)", w);
    return text::format("com.microsoft.MatMulIntegerToFloat(a, {}, a_scale, w_scale, a_zero, w_zero, bias)", w);
  }

  const Ort::Value& tensor(Type type, const Extents& shape, void* data) {
    std::size_t bytes = bytes_of(type);
    for (const std::int64_t extent : shape) bytes *= extent;
    return tensors_.emplace_back(
        Ort::Value::CreateTensor(memory_, data, bytes, shape.data(), shape.size(), element_type(type)));
  }

  /// The file gets an initializer of this shape, and the session replaces its values.
  void declare(const std::string& name, Type type, const Extents& shape, void* data) {
    declarations_ += text::format("{}{}{} {}", declarations_.empty() ? "" : ", ", onnx_name(type), joined(shape), name);
    options_.AddInitializer(name.c_str(), tensor(type, shape, data));
  }

  PeerProblem problem_;
  Bytes out_;
  std::vector<Bytes> weights_;
  std::string declarations_;
  Ort::Env environment_{ORT_LOGGING_LEVEL_ERROR};
  Ort::MemoryInfo memory_ = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  std::vector<Ort::Value> tensors_;
  Ort::SessionOptions options_;
  Ort::Session session_{nullptr};
  Ort::IoBinding binding_{nullptr};
};

}  // namespace

Peer onnxruntime(Backend& backend, Type weights) {
  const auto enter = [&backend, weights](const PeerProblem& task, int copies) -> std::optional<Contestant> {
    const Product& product = task.product;
    if (!is_plain(product) || (product.is<Convolution>() && !is_8bit(product.out))) return std::nullopt;
    if (product.epilogue.has(steps::kBiasF32) && (is_8bit(product.out) || product.epilogue.has(steps::kBiasI32)))
      return std::nullopt;
    const PeerProblem problem = recast(task, Type::u8, weights, Type::u8, WeightLayout::kn);
    const auto model = std::make_shared<Model>(problem, copies, backend.device().units);
    model->run();
    return Contestant{[model] { model->run(); }, wrong_share(problem, model->output())};
  };
  return {text::format("ort_u8{}", name_of(weights)), Ort::GetVersionString(), enter};
}

}  // namespace qtune::bench
