#include "deploy/onnxruntime/operators/node.h"

#include <deque>
#include <utility>

#include "base/message.h"
#include "deploy/onnxruntime/operators/staging.h"
#include "graph/passes/match.h"
#include "tasks/dimensions.h"
#include "tasks/reference.h"

namespace qtune::ort {
namespace {

using slot::Slot;

/// Gives a node's inputs as a kernel takes them, and keeps what it had to copy.
class Binder {
 public:
  Binder(const Inputs& inputs, Staging& staging) : inputs_(inputs), staging_(staging) {}

  bool has(Slot at) const { return inputs_[at].element != Element::unknown; }

  template <class Value = void>
  const Value* vector(Slot at, Type type, std::int64_t count) {
    return static_cast<const Value*>(staging_.place(checked(at, type, count), count * bytes_of(type)));
  }

  /// One value serves all channels, as it does where ONNX broadcasts it.
  template <class Value = void>
  const Value* by_channel(Slot at, Type type, std::int64_t channels) {
    if (channels == 1 || elements_of(inputs_[at].shape) != 1) return vector<Value>(at, type, channels);
    const std::string& copy = copies_.emplace_back(gather(checked(at, type, 1), bytes_of(type), {{channels, 0}}));
    return static_cast<const Value*>(staging_.place(copy.data(), copy.size()));
  }

  /// One that is left out is 1.
  const float* scales(Slot at, std::int64_t count) {
    static constexpr float kOne = 1;
    return has(at) ? vector<float>(at, Type::f32, count)
                   : static_cast<const float*>(staging_.place(&kOne, sizeof kOne));
  }

  double number(Slot at, Type type, double left_out) const {
    return has(at) ? element_of(type, checked(at, type, 1), 0) : left_out;
  }

  /// In place if strides describe the walk, as they do attention's heads.
  const void* tensor(Slot at, Type type, const Walk& walk, const Runs& runs, const qtune_strides*& strides) {
    const std::int64_t stored = elements_of(inputs_[at].shape);
    if (walk == in_order(stored)) return vector(at, type, stored);
    const auto steps = strides_of(walk, {runs.batch, runs.heads, runs.rows, runs.length});
    if (steps && (runs.length == 1 || steps->back() == 1)) {
      strides = &strides_.emplace_back((*steps)[0], (*steps)[1], (*steps)[2]);
      return vector(at, type, stored);
    }
    const std::string& copy = copies_.emplace_back(gather(checked(at, type, stored), bytes_of(type), walk));
    return staging_.place(copy.data(), copy.size());
  }

 private:
  const std::uint8_t* checked(Slot at, Type type, std::int64_t count) const {
    const auto& [element, shape, data] = inputs_[at];
    if (type_of(element) == type && elements_of(shape) == count) return static_cast<const std::uint8_t*>(data);
    refuse("its input {} is {}, where {} of {} were expected; rewrite the model for these shapes with tune infer",
           kSlotNames.at(at), has(at) ? text_of(shape) + " " + name_of(element) : "left out", count, name_of(type));
  }

  const Inputs& inputs_;
  Staging& staging_;
  std::deque<qtune_strides> strides_;
  std::deque<std::string> copies_;
};

qtune_operands sizes_of(const Workload& workload) {
  const Runs out = dimensions_of(workload).out;
  const auto [m, n, k] = product_of(workload);
  return {sizeof(qtune_operands), out.batch, out.heads, m, n, k};
}

void bind_zero_points(const Workload& workload, std::int64_t channels, Binder& binder, qtune_operands& to) {
  if (workload.a_zero != ZeroPoint::none) to.a_zero = binder.vector(slot::a_zero, workload.a, 1);
  if (workload.w_zero == ZeroPoint::none) return;
  to.w_zero = binder.by_channel(slot::w_zero, workload.w, workload.w_zero == ZeroPoint::channel ? channels : 1);
}

void bind_epilogue(const Attributes& attributes, std::int64_t channels, Binder& binder, qtune_operands& to) {
  const Type out = attributes.workload.out;
  const Epilogue& epilogue = attributes.workload.epilogue;
  if (epilogue.bias_i32) to.bias_i32 = binder.by_channel<std::int32_t>(slot::bias_i32, Type::s32, channels);
  if (out == Type::s32) return;
  to.a_scale = binder.scales(slot::a_scale, 1);
  to.w_scale = binder.scales(slot::w_scale, to.w_scale_per_channel != 0 ? channels : 1);
  if (epilogue.bias_f32) to.bias_f32 = binder.by_channel<float>(slot::bias_f32, Type::f32, channels);
  if (epilogue.residual) {
    to.residual_scale = static_cast<float>(binder.number(slot::residual_scale, Type::f32, 1));
    to.residual_zero =
        is_8bit(*epilogue.residual) ? static_cast<int>(binder.number(slot::residual_zero, *epilogue.residual, 0)) : 0;
  }
  to.out_scale = static_cast<float>(binder.number(slot::out_scale, Type::f32, 1));
  to.out_zero = is_8bit(out) ? static_cast<int>(binder.number(slot::out_zero, out, 0)) : 0;
  to.lo = bound_in_units(attributes.lo, out, to.out_scale, to.out_zero);
  to.hi = bound_in_units(attributes.hi, out, to.out_scale, to.out_zero);
}

}  // namespace

Node::Node(Attributes attributes, std::shared_ptr<Program> program)
    : attributes_(std::move(attributes)), program_(std::move(program)) {}

void Node::run(const Inputs& inputs, const std::function<void*(const Extents&)>& make_output, qtune_executor executor) {
  const Geometry geometry = geometry_of(attributes_.workload, attributes_.permutations, inputs);
  const Workload& workload = geometry.workload;
  if (elements_of(geometry.out_shape) == 0) return void(make_output(geometry.out_shape));
  validate(workload);
  const auto [a, w, out, channels] = dimensions_of(workload);
  qtune_operands operands = sizes_of(workload);
  const std::size_t workspace_bytes = program_->plan().workspace_bytes(operands);

  Staging staging(program_->target());
  executor.stream = staging.stream();
  Binder binder(inputs, staging);
  operands.a = binder.tensor(slot::a, workload.a, geometry.a, a, operands.a_strides);
  if (const auto residual = workload.epilogue.residual) {
    operands.residual = binder.tensor(slot::residual, *residual, geometry.residual, out, operands.residual_strides);
  }
  operands.w_scale_per_channel = elements_of(inputs[slot::w_scale].shape) != 1 ? 1 : 0;
  bind_zero_points(workload, channels, binder, operands);
  bind_epilogue(attributes_, channels, binder, operands);

  const api::Kernel& kernel = program_->kernel();
  if (const std::scoped_lock lock(packing_); !packed_) {
    operands.w = binder.tensor(slot::w, workload.w, geometry.w, w, operands.w_strides);
    if (workload.constant_weights) {
      const Memory packed = allocate_lasting(program_->target(), program_->plan().info().packed_bytes);
      operands.packed = packed.get();
      kernel.pack(operands, &executor);
      staging.wait();  // another thread's run has another stream
      packed_ = packed;
    }
  }
  operands.packed = packed_.get();
  operands.workspace = staging.workspace(workspace_bytes);
  operands.out = staging.output(make_output(geometry.out_shape), out.elements() * bytes_of(workload.out));
  kernel.run(operands, &executor);
  staging.finish();
}

}  // namespace qtune::ort
