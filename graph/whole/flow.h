// A model at fixed sizes, in a few primitives. Each of ONNX's operators is spelled out in these, so that the passes
// after it know no operator.
//
//   Graph --nodes/--> Flow --schedule.h--> jobs --fusion/--> fewer jobs --> Recipe
//
// A primitive is a tensor and the way to compute it. None has a place in memory yet: the scheduler gives one to few of
// them, and computes the others where they are read.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

#include "graph/graph.h"
#include "graph/walk.h"
#include "tasks/formula/formula.h"
#include "tasks/operands.h"
#include "tasks/workload.h"

namespace qtune::whole {

using formula::Op;

/// Says why no kernel takes the node that is being lowered, as in "its mode is 'area'".
struct NotCovered : std::runtime_error {
  using std::runtime_error::runtime_error;
};

enum class Form {
  input,
  constant,
  iota,  // each element is its own position along the axis numbers[0]

  // Views, which only move elements
  reshape,
  transpose,  // `numbers` is the permutation
  broadcast,
  slice,  // `numbers` is the axis, the start and the step

  // Each input of these has the result's rank, and along each axis its extent or 1.
  pointwise,   // `op`
  convert,     // to `type`, which holds the value already. Only s32 and f32 have arithmetic.
  quantize,    // of the value, the scale and perhaps the zero point, which are all f32
  dequantize,  // of the integers, and the same
  guard,       // the first input. The run fails with `complaint` if the second is not 0.

  take,    // of the first input. The others give a position along each of its axes, which is clamped.
  concat,  // along the axis numbers[0]
  reduce,  // by `op`, along the axis numbers[0], which stays with an extent of 1
  call,    // the output of `workload`
};

class Flow;
struct Primitive;

/// A primitive of a flow. Equal computations are the same primitive.
using Ref = const Primitive*;

struct Primitive {
  Form form = Form::input;
  Type type = Type::f32;  // in memory. A truth value is u8.
  Extents shape;
  std::vector<Ref> inputs;
  Extents numbers;
  Op op = Op::literal;
  std::string complaint;

  SharedConstant constant;
  bool is_literal = false;  // the constant is part of an operator's definition, and so may stand in a key

  Workload workload;
  std::vector<std::string> operands;  // a name for each input, whose shape is that operand's runs
  Operands scalars;

  // The flow fills these in.
  Flow* flow = nullptr;
  std::size_t id = 0;         // inputs have lower ones
  Extents order;              // the axes as they would best lie in memory, the outermost first. A call may give it.
  bool is_constant = false;   // it depends on no input
  Ref companion = nullptr;    // has the same shape, and is best computed by the same kernel
  std::vector<NodeId> nodes;  // of the graph, for which it was made

  std::size_t rank() const { return shape.size(); }
  std::int64_t elements() const { return elements_of(shape); }
  bool is_view() const { return form >= Form::reshape && form <= Form::slice; }
  bool is_real() const { return type == Type::f32 || type == Type::f16; }
};

class Flow {
 public:
  Flow() = default;
  Flow(const Flow&) = delete;  // its primitives point at it
  Flow& operator=(const Flow&) = delete;

  /// Gives an equal primitive if there is one. Throws NotCovered for an empty tensor, or one past the limit of size.
  Ref add(Primitive primitive);

  /// Any element that a Type holds, or a truth value. Throws NotCovered for others.
  Ref constant(const SharedConstant& stored);
  Ref constant(const std::vector<float>& values, Extents shape);
  Ref constant(const std::vector<std::int32_t>& values, Extents shape);

  /// One f32 that is passed to a kernel; one that stands in its key; and one s32, which always does.
  Ref scalar(double value) { return constant(std::vector{static_cast<float>(value)}, {}); }
  Ref literal(double value);
  Ref integer(std::int64_t value) { return constant(std::vector{static_cast<std::int32_t>(value)}, {}); }

  /// 0, 1, 2, ... along one axis of a tensor of that rank.
  Ref iota(std::size_t rank, std::size_t axis, std::int64_t extent);

  void set_companion(Ref primitive, Ref companion) { primitives_[primitive->id].companion = companion; }

  const std::deque<Primitive>& primitives() const { return primitives_; }

  std::vector<NodeId> current_nodes;  // go into each primitive that is added

 private:
  using Signature = std::tuple<Form, Type, Extents, std::vector<Ref>, Extents, Op, bool, std::string>;

  std::deque<Primitive> primitives_;
  std::map<Signature, Ref> by_signature_;
};

/// The type in which a graph's element is kept. Throws NotCovered if there is none.
Type storage_type_of(Element element);

/// The value of a constant whose elements are all the same.
std::optional<double> number_of(Ref tensor);

/// 0, 1, ..., rank - 1.
Extents plain_order(std::size_t rank);

/// The stride of each axis, if the axes lie in that order without gaps.
Extents strides_in(const Extents& shape, const Extents& order);

Walk walk_of(const Extents& shape, const Extents& strides);

}  // namespace qtune::whole
