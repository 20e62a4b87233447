#include <omp.h>

#include <cstring>
#include <oneapi/dnnl/dnnl.hpp>
#include <unordered_map>

#include "base/format.h"
#include "benchmarks/cpu/peers.h"

namespace qtune::bench {
namespace {

using dnnl::memory;
using DataType = memory::data_type;
using Tag = memory::format_tag;

dnnl::cpu_isa cap_of(Isa isa) {
  switch (isa) {
    case Isa::portable: return dnnl::cpu_isa::sse41;
    case Isa::avx2: return dnnl::cpu_isa::avx2;
    case Isa::avx_vnni: return dnnl::cpu_isa::avx2_vnni;
    case Isa::avx512: return dnnl::cpu_isa::avx512_core;
    case Isa::avx512_vnni: return dnnl::cpu_isa::avx512_core_vnni;
    default: return dnnl::cpu_isa::avx512_core_amx;
  }
}

/// oneDNN adds its bias after scaling.
std::vector<float> real_bias(const PeerProblem& problem) {
  const auto& [product, operands, expected] = problem;
  std::vector<float> bias(dimensions_of(product).channels);
  const std::span<const float> w_scale = operands.elements<float>("w_scale");
  for (std::size_t i = 0; i < bias.size(); ++i) {
    const float scale = operands.scalar<float>("a_scale") * w_scale[i % w_scale.size()];
    if (product.epilogue.has(steps::kBiasI32))
      bias[i] += static_cast<float>(operands.elements<std::int32_t>("bias_i32")[i]) * scale;
    if (product.epilogue.has(steps::kBiasF32)) bias[i] += operands.elements<float>("bias_f32")[i];
  }
  return bias;
}

/// A workload's tensors in oneDNN's terms.
struct Tensors {
  explicit Tensors(const Product& product) {
    const auto [m, n, k] = gemm_of(product);
    const DataType type = product.out == Type::u8    ? DataType::u8
                          : product.out == Type::f32 ? DataType::f32
                                                     : DataType::s32;
    if (const auto* const batched = std::get_if<BatchMatmul>(&product.shape)) {
      const std::int64_t count = batched->batch * batched->heads;
      a = {{count, m, k}, DataType::u8, Tag::abc};
      w = {{count, k, n}, DataType::s8, Tag::abc};
      bias = {{1, 1, n}, DataType::f32, Tag::abc};
      out = {{count, m, n}, type, Tag::abc};
      channel_mask = 0b100;
      return;
    }
    const auto* const conv = std::get_if<Convolution>(&product.shape);
    if (conv == nullptr) {
      a = {{m, k}, DataType::u8, Tag::ab};
      w = {{k, n}, DataType::s8, Tag::ab};
      bias = {{1, n}, DataType::f32, Tag::ab};
      out = {{m, n}, type, Tag::ab};
      return;
    }
    a = {{conv->batch, conv->channels, conv->y.size, conv->x.size}, DataType::u8, Tag::nhwc};
    w = {{n, conv->channels, conv->y.taps, conv->x.taps}, DataType::s8, Tag::oihw};
    if (conv->groups > 1) {
      w = {{conv->groups, n, conv->channels / conv->groups, conv->y.taps, conv->x.taps}, DataType::s8, Tag::goihw};
    }
    bias = {{conv->filters}, DataType::f32, Tag::a};
    out = {{conv->batch, conv->filters, conv->outputs(conv->y), conv->outputs(conv->x)}, type, Tag::nhwc};
    channel_mask = conv->groups > 1 ? 0b11 : 0b01;
  }

  memory::desc a, w, bias, out;
  int channel_mask = 0b10;  // the axes of `w` that make an output channel
};

class Primitive {
 public:
  /// The problem has u8 activations, s8 weights (a matmul's as [K][N]), and a u8, s32 or f32 output.
  Primitive(const PeerProblem& problem, int copies) {
    const auto& [product, operands, expected] = problem;
    Tensors tensors(product);
    bind(DNNL_ARG_SRC, tensors.a, operands.bytes("a").data());
    bind(DNNL_ARG_DST, tensors.out, Bytes(expected.size()).data());
    if (product.epilogue.has(steps::kBiasF32) || product.epilogue.has(steps::kBiasI32)) {
      bind(DNNL_ARG_BIAS, tensors.bias, real_bias(problem).data());
    } else {
      tensors.bias = {};
    }
    if (product.a_zero != ZeroPoint::none) bind_zero_point(DNNL_ARG_SRC, operands.bytes("a_zero")[0]);
    if (product.w_zero != ZeroPoint::none)
      bind_zero_point(DNNL_ARG_WEIGHTS, integer_of(Type::s8, operands.bytes("w_zero")[0]));
    if (product.out != Type::s32) {
      bind_scales(DNNL_ARG_SRC, operands.elements<float>("a_scale"));
      bind_scales(DNNL_ARG_WEIGHTS, operands.elements<float>("w_scale"), tensors.channel_mask);
    }
    if (product.out == Type::u8) {
      bind_scales(DNNL_ARG_DST, operands.elements<float>("out_scale"));
      bind_zero_point(DNNL_ARG_DST, operands.scalar<int>("out_zero"));
    }

    const dnnl::primitive_desc description = describe(product, tensors);
    primitive_ = dnnl::primitive(description);
    memory raw = bind(DNNL_ARG_WEIGHTS, tensors.w, operands.bytes("w").data());
    for (int copy = 0; copy < copies; ++copy) {
      memory& packed = weights_.emplace_back(description.weights_desc(), engine_);
      dnnl::reorder(raw, packed).execute(stream_, raw, packed);
    }
    stream_.wait();
  }

  void run() {
    for (const memory& packed : weights_) {
      arguments_[DNNL_ARG_WEIGHTS] = packed;
      primitive_.execute(stream_, arguments_);
    }
    stream_.wait();
  }

  Bytes output() const {
    const memory& out = arguments_.at(DNNL_ARG_DST);
    const auto* const bytes = static_cast<const std::uint8_t*>(out.get_data_handle());
    return {bytes, bytes + out.get_desc().get_size()};
  }

 private:
  dnnl::primitive_desc describe(const Product& product, const Tensors& tensors) const {
    const memory::desc any_w =
        product.constant_weights ? memory::desc(tensors.w.get_dims(), DataType::s8, Tag::any) : tensors.w;
    const auto* const conv = std::get_if<Convolution>(&product.shape);
    if (conv == nullptr) {
      return dnnl::matmul::primitive_desc(engine_, tensors.a, any_w, tensors.bias, tensors.out, attributes_);
    }
    const Axis& y = conv->y;
    const Axis& x = conv->x;
    return dnnl::convolution_forward::primitive_desc(
        engine_, dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_auto, tensors.a, any_w, tensors.bias,
        tensors.out, {y.stride, x.stride}, {y.dilation - 1, x.dilation - 1}, {y.pad_before, x.pad_before},
        {y.pad_after, x.pad_after}, attributes_);
  }

  memory bind(int argument, const memory::desc& description, const void* data) {
    const memory bound(description, engine_);
    std::memcpy(bound.get_data_handle(), data, description.get_size());
    return arguments_[argument] = bound;
  }

  void bind_scales(int argument, std::span<const float> scales, int mask = 0) {
    attributes_.set_scales_mask(argument, scales.size() > 1 ? mask : 0);
    bind(DNNL_ARG_ATTR_SCALES | argument, {{std::ssize(scales)}, DataType::f32, Tag::a}, scales.data());
  }

  void bind_zero_point(int argument, std::int32_t zero) {
    attributes_.set_zero_points_mask(argument, 0);
    bind(DNNL_ARG_ATTR_ZERO_POINTS | argument, {{1}, DataType::s32, Tag::a}, &zero);
  }

  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  dnnl::primitive_attr attributes_;
  dnnl::primitive primitive_;
  std::unordered_map<int, memory> arguments_;
  std::vector<memory> weights_;
};

}  // namespace

Peer onednn(Backend& backend) {
  dnnl::set_max_cpu_isa(cap_of(backend.device().isa));
  omp_set_num_threads(backend.device().units);
  const auto enter = [](const PeerProblem& task, int copies) -> std::optional<Contestant> {
    if (!is_plain(task.product)) return std::nullopt;
    const PeerProblem problem = recast(task, Type::u8, Type::s8, Type::u8, WeightLayout::kn);
    const ZeroPoint most = task.product.is<Convolution>() ? ZeroPoint::none : ZeroPoint::tensor;
    if (problem.product.w_zero > most) return std::nullopt;
    const auto product = std::make_shared<Primitive>(problem, copies);
    product->run();
    return Contestant{[product] { product->run(); }, wrong_share(problem, product->output())};
  };
  const dnnl::version_t& version = *dnnl::version();
  return {"onednn", text::format("{}.{}.{}", version.major, version.minor, version.patch), enter};
}

}  // namespace qtune::bench
