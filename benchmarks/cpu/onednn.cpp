#include <omp.h>

#include <cstring>
#include <oneapi/dnnl/dnnl.hpp>
#include <unordered_map>

#include "benchmarks/cpu/peers.h"
#include "text/format.h"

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
    default: return dnnl::cpu_isa::avx512_core_vnni;
  }
}

class Matmul {
 public:
  /// The problem has u8 activations, s8 weights as [K][N], and a u8, s32 or f32 output.
  Matmul(const Problem& problem, int copies) {
    const auto& [workload, operands, expected] = problem;
    const auto [m, n, k] = product_of(workload);
    const DataType out = workload.out == Type::u8    ? DataType::u8
                         : workload.out == Type::f32 ? DataType::f32
                                                     : DataType::s32;
    bind(DNNL_ARG_SRC, {{m, k}, DataType::u8, Tag::ab}, operands.a.data());
    bind(DNNL_ARG_DST, {{m, n}, out, Tag::ab}, Bytes(expected.size()).data());
    if (workload.epilogue.bias_f32) bind(DNNL_ARG_BIAS, {{1, n}, DataType::f32, Tag::ab}, operands.bias_f32.data());
    if (workload.a_zero != ZeroPoint::none) bind_zero_point(DNNL_ARG_SRC, operands.a_zero[0]);
    if (workload.out != Type::s32) {
      bind_scales(DNNL_ARG_SRC, {operands.a_scale});
      bind_scales(DNNL_ARG_WEIGHTS, operands.w_scale);
    }
    if (workload.out == Type::u8) {
      bind_scales(DNNL_ARG_DST, {operands.out_scale});
      bind_zero_point(DNNL_ARG_DST, operands.out_zero);
    }

    const dnnl::matmul::primitive_desc description(
        engine_, arguments_[DNNL_ARG_SRC].get_desc(), {{k, n}, DataType::s8, Tag::any},
        workload.epilogue.bias_f32 ? arguments_[DNNL_ARG_BIAS].get_desc() : memory::desc(),
        arguments_[DNNL_ARG_DST].get_desc(), attributes_);
    primitive_ = dnnl::matmul(description);
    memory raw = bind(DNNL_ARG_WEIGHTS, {{k, n}, DataType::s8, Tag::ab}, operands.w.data());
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
  memory bind(int argument, const memory::desc& description, const void* data) {
    const memory bound(description, engine_);
    std::memcpy(bound.get_data_handle(), data, description.get_size());
    return arguments_[argument] = bound;
  }

  void bind_scales(int argument, const std::vector<float>& scales) {
    attributes_.set_scales_mask(argument, scales.size() > 1 ? 1 << 1 : 0);
    bind(DNNL_ARG_ATTR_SCALES | argument, {{std::ssize(scales)}, DataType::f32, Tag::a}, scales.data());
  }

  void bind_zero_point(int argument, std::int32_t zero) {
    attributes_.set_zero_points_mask(argument, 0);
    bind(DNNL_ARG_ATTR_ZERO_POINTS | argument, {{1}, DataType::s32, Tag::a}, &zero);
  }

  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  dnnl::primitive_attr attributes_;
  dnnl::matmul primitive_;
  std::unordered_map<int, memory> arguments_;
  std::vector<memory> weights_;
};

}  // namespace

Peer onednn(Backend& backend) {
  dnnl::set_max_cpu_isa(cap_of(backend.device().isa));
  omp_set_num_threads(backend.device().units);
  const auto enter = [&backend](const Problem& task, int copies) -> std::optional<Contestant> {
    const Problem problem = recast(task, Type::u8, Type::s8, Type::u8, WeightLayout::kn);
    if (!is_plain(problem.workload) || problem.workload.w_zero != ZeroPoint::none) return std::nullopt;
    const auto matmul = std::make_shared<Matmul>(problem, copies);
    matmul->run();
    return Contestant{backend.stopwatch([] {}, [matmul] { matmul->run(); }), wrong_share(problem, matmul->output())};
  };
  const dnnl::version_t& version = *dnnl::version();
  return {"onednn", text::format("{}.{}.{}", version.major, version.minor, version.patch), enter};
}

}  // namespace qtune::bench
