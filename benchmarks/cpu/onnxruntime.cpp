#include <onnxruntime/core/session/onnxruntime_cxx_api.h>

#include <memory>

#include "benchmarks/cpu/peers.h"
#include "examples/text_model.h"
#include "runtime/files.h"
#include "base/format.h"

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
  explicit Shapes(const Workload& workload) {
    const auto [m, n, k] = product_of(workload);
    if (const auto* const conv = std::get_if<Convolution>(&workload.shape)) {
      a = {conv->batch, conv->y.size, conv->x.size, conv->channels};
      w = {conv->filters, conv->channels / conv->groups, conv->y.taps, conv->x.taps};
      out = {conv->batch, conv->outputs(conv->y), conv->outputs(conv->x), conv->filters};
      return;
    }
    a = {m, k}, w = {k, n}, out = {m, n};
    if (const auto* const batched = std::get_if<BatchMatmul>(&workload.shape)) {
      for (Extents* extents : {&a, &w, &out}) extents->insert(extents->begin(), batched->batch * batched->heads);
    }
  }

  Extents a, w, out;
};

/// One node for each copy of the weights, so that a call's overhead is shared as it is in a real model. The operator
/// is the fused one that ONNX Runtime's optimizer would choose.
class Model {
 public:
  Model(const Problem& problem, int copies, int threads) : problem_(problem), out_(problem.expected.size()) {
    const Workload& workload = problem_.workload;
    Operands& operands = problem_.operands;
    const Shapes shapes(workload);
    const std::int64_t n = shapes.out.back();
    const std::int64_t scales = workload.constant_weights ? n : 1;
    if (workload.a_zero == ZeroPoint::none) operands.a_zero = {0};
    if (workload.w_zero == ZeroPoint::none) operands.w_zero = {0};
    if (!workload.epilogue.bias_f32) operands.bias_f32.assign(n, 0);
    operands.w_scale.resize(n, operands.w_scale[0]);
    operands.w_zero.resize(n, operands.w_zero[0]);
    out_zero_ = static_cast<std::uint8_t>(operands.out_zero);
    declare("a_scale", Type::f32, {1}, &operands.a_scale);
    declare("a_zero", Type::u8, {1}, operands.a_zero.data());
    declare("w_scale", Type::f32, {scales}, operands.w_scale.data());
    declare("w_zero", workload.w, {scales}, operands.w_zero.data());
    declare("bias", Type::f32, {n}, operands.bias_f32.data());
    declare("bias_i32", Type::s32, {n}, operands.bias_i32.data());
    declare("out_scale", Type::f32, {1}, &operands.out_scale);
    declare("out_zero", Type::u8, {1}, &out_zero_);

    std::string nodes;
    std::string inputs = "uint8" + joined(shapes.a) + " a";
    std::string outputs;
    for (int copy = 0; copy < copies; ++copy) {
      const std::string w = text::format("w{}", copy);
      weights_.push_back(operands.w);
      if (workload.constant_weights) declare(w, workload.w, shapes.w, weights_.back().data());
      if (!workload.constant_weights) inputs += text::format(", {}{} {}", onnx_name(workload.w), joined(shapes.w), w);
      nodes += text::format("out{} = {}\n", copy, node_on(w));
      outputs += text::format("{}{}{} out{}", copy == 0 ? "" : ", ", onnx_name(workload.out), joined(shapes.out), copy);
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
    binding_.BindInput("a", tensor(Type::u8, shapes.a, operands.a.data()));
    for (int copy = 0; copy < copies; ++copy) {
      binding_.BindOutput(text::format("out{}", copy).c_str(), tensor(workload.out, shapes.out, out_.data()));
      if (workload.constant_weights) continue;
      binding_.BindInput(text::format("w{}", copy).c_str(), tensor(workload.w, shapes.w, weights_[copy].data()));
    }
  }

  void run() { session_.Run(Ort::RunOptions(), binding_); }
  const Bytes& output() const { return out_; }

 private:
  std::string node_on(const std::string& w) const {
    const Type out = problem_.workload.out;
    if (const auto* const conv = std::get_if<Convolution>(&problem_.workload.shape)) {
      const Axis& y = conv->y;
      const Axis& x = conv->x;
      return text::format(
          "com.microsoft.QLinearConv<channels_last = 1, group = {}, strides = {}, dilations = {}, pads = {}>"
          "(a, a_scale, a_zero, {}, w_scale, w_zero, out_scale, out_zero{})",
          conv->groups, joined({y.stride, x.stride}), joined({y.dilation, x.dilation}),
          joined({y.pad_before, x.pad_before, y.pad_after, x.pad_after}), w,
          problem_.workload.epilogue.bias_i32 ? ", bias_i32" : "");
    }
    if (problem_.workload.epilogue.bias_i32) {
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

  Problem problem_;
  Bytes out_;
  std::uint8_t out_zero_ = 0;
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
  const auto enter = [&backend, weights](const Problem& task, int copies) -> std::optional<Contestant> {
    const Workload& workload = task.workload;
    if (!is_plain(workload) || (op_of(workload) == Op::conv2d && !is_8bit(workload.out))) return std::nullopt;
    if (workload.epilogue.bias_f32 && (is_8bit(workload.out) || workload.epilogue.bias_i32)) return std::nullopt;
    const Problem problem = recast(task, Type::u8, weights, Type::u8, WeightLayout::kn);
    const auto model = std::make_shared<Model>(problem, copies, backend.device().units);
    model->run();
    return Contestant{[model] { model->run(); }, wrong_share(problem, model->output())};
  };
  return {text::format("ort_u8{}", name_of(weights)), Ort::GetVersionString(), enter};
}

}  // namespace qtune::bench
