// The released struct of a workload's fields, mapped onto the products.
#include <algorithm>
#include <array>

#include "base/format.h"
#include "deploy/library/boundary.h"
#include "tasks/key.h"
#include "tasks/operators/product.h"

namespace qtune::deploy {
namespace {

/// In the order of QTUNE_BIAS_I32 and the flags after it.
constexpr std::array kStepsByBit{&steps::kBiasI32, &steps::kBiasF32, &steps::kClamp, &steps::kGelu, &steps::kRowScale};

int code_of(const char* field, std::int32_t code, int least, int most) {
  if (code >= least && code <= most) return code;
  throw std::invalid_argument(
      text::format("the workload's {} is {}; give one of its constants in qtune.h", field, code));
}

Type type_of(const char* field, std::int32_t code) {
  constexpr std::array kTypes{Type::s8, Type::u8, Type::s32, Type::f16, Type::f32};
  return kTypes.at(code_of(field, code, QTUNE_S8, QTUNE_F32) - QTUNE_S8);
}

ZeroPoint zero_point_of(const char* field, std::int32_t code) {
  constexpr std::array kKinds{ZeroPoint::none, ZeroPoint::tensor, ZeroPoint::channel};
  return kKinds.at(code_of(field, code, QTUNE_NO_ZERO, QTUNE_ZERO_PER_CHANNEL));
}

Broadcast broadcast_of(const char* field, std::int32_t flags) {
  constexpr std::array kAxes{Broadcast::none, Broadcast::batch, Broadcast::heads, Broadcast::both};
  return kAxes.at(code_of(field, flags, 0, QTUNE_BROADCAST_BATCH | QTUNE_BROADCAST_HEADS));
}

std::int64_t or_one(std::int64_t value) { return value == 0 ? 1 : value; }

Axis axis_of(const qtune_workload& from, int i) {
  return {from.image[i],      from.kernel[i],    or_one(from.stride[i]), or_one(from.dilation[i]),
          from.pad_before[i], from.pad_after[i], from.output_pad[i]};
}

/// A field that would be passed over is a mistake: its caller expects another computation.
void require_unset(bool unset, const char* fields) {
  if (unset) return;
  throw std::invalid_argument(text::format("the workload sets one of {}, which its op lacks; leave them 0", fields));
}

ProductShape shape_of(const qtune_workload& from) {
  const int op = code_of("op", from.op, QTUNE_DENSE, QTUNE_CONV2D_TRANSPOSE);
  require_unset(op == QTUNE_BATCH_MATMUL || (from.heads | from.a_transposed | from.a_broadcast | from.w_broadcast) == 0,
                "heads, a_transposed and the broadcasts");
  const Convolution conv{op == QTUNE_CONV2D_TRANSPOSE, or_one(from.batch), from.channels,   from.filters,
                         or_one(from.groups),          axis_of(from, 0),   axis_of(from, 1)};
  if (op >= QTUNE_CONV2D) {
    require_unset((from.m | from.n | from.k) == 0, "m, n and k");
    return conv;
  }
  const Axis unset{.size = 0, .taps = 0};
  require_unset((from.layout | from.channels | from.filters | from.groups) == 0 && conv.y == unset && conv.x == unset,
                "a convolution's fields");
  require_unset(op == QTUNE_BATCH_MATMUL || from.batch == 0, "batch and heads");
  if (op == QTUNE_DENSE) return Dense{from.m, from.n, from.k};
  return BatchMatmul{or_one(from.batch),
                     or_one(from.heads),
                     from.m,
                     from.n,
                     from.k,
                     from.a_transposed != 0,
                     broadcast_of("a_broadcast", from.a_broadcast),
                     broadcast_of("w_broadcast", from.w_broadcast)};
}

Workload workload_from(const qtune_workload& from) {
  Product to = usual_product(shape_of(from));
  if (to.layout != Layout::rows)
    to.layout = kImageLayouts.at(code_of("layout", from.layout, QTUNE_NHWC, QTUNE_NCHW32C));
  to.a = type_of("a", from.a);
  to.w = type_of("w", from.w);
  to.out = type_of("out", from.out);
  to.a_zero = zero_point_of("a_zero", from.a_zero);
  to.w_zero = zero_point_of("w_zero", from.w_zero);
  if (from.w_transposed != 0) to.w_layout = WeightLayout::nk;
  if (from.variable_weights != 0) to.constant_weights = false;
  if (from.residual != QTUNE_NO_TYPE) to.epilogue.add(steps::residual_step(type_of("residual", from.residual)));
  const int flags = code_of("epilogue", from.epilogue, 0, (1 << kStepsByBit.size()) - 1);
  for (std::size_t bit = 0; bit < kStepsByBit.size(); ++bit) {
    if ((flags >> bit & 1) != 0) to.epilogue.add(*kStepsByBit[bit]);
  }
  Workload workload = workload_of(to);
  validate(workload);
  return workload;
}

}  // namespace
}  // namespace qtune::deploy

qtune_status qtune_workload_key(const qtune_workload* workload, char* key, size_t capacity) {
  using namespace qtune::deploy;
  return guarded([&] {
    const std::string text = key_of(workload_from(sized(workload, "the workload")));
    if (text.size() >= capacity) throw std::invalid_argument("the key does not fit; give QTUNE_KEY_CAPACITY bytes");
    std::copy_n(text.c_str(), text.size() + 1, required(key, "the key"));
  });
}
