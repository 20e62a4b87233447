// Moves a model between versions of ONNX's operators, and keeps its function.
#include <onnx/defs/schema.h>
#include <onnx/inliner/inliner.h>
#include <onnx/shape_inference/implementation.h>
#include <onnx/version_converter/convert.h>

#include <algorithm>
#include <functional>

#include "base/message.h"
#include "formats/onnx/inference.h"
#include "formats/onnx/load.h"
#include "formats/onnx/proto.h"

namespace qtune {
namespace {

using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

/// The newest that the oldest supported ONNX Runtime takes.
constexpr std::int64_t kNewestRunnableOpset = 25;

// The opsets at which an operator's meaning changed, though ONNX's converter carries it over as it is.
constexpr std::int64_t kCentredResize = 11;
constexpr std::int64_t kHardmaxAlongOneAxis = 13;

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

/// Of a model or a function. Null if it uses none of ONNX's own operators.
onnx::OperatorSetIdProto* standard_opset(auto& owner) {
  auto& opsets = *owner.mutable_opset_import();
  const auto found = std::ranges::find_if(opsets, is_standard, &onnx::OperatorSetIdProto::domain);
  return found == opsets.end() ? nullptr : &*found;
}

/// Those of subgraphs too.
void for_each_standard_node(const Nodes& nodes, const std::function<void(const onnx::NodeProto&)>& visit) {
  for (const onnx::NodeProto& node : nodes) {
    if (is_standard(node.domain())) visit(node);
    for (const auto& attribute : node.attribute()) for_each_standard_node(attribute.g().node(), visit);
  }
}

/// The opset that introduced the definition which the node has under `opset`. One that ONNX lacks counts as new.
std::int64_t definition_of(const onnx::NodeProto& node, std::int64_t opset) {
  const onnx::OpSchema* const schema = onnx::OpSchemaRegistry::Schema(node.op_type(), static_cast<int>(opset));
  return schema == nullptr ? opset : schema->since_version();
}

bool converter_changes(const std::string& op, std::int64_t from, std::int64_t to) {
  const auto crosses = [&](std::int64_t opset) { return (from < opset) != (to < opset); };
  return ((op == "Resize" || op == "Upsample") && crosses(kCentredResize)) ||
         (op == "Hardmax" && crosses(kHardmaxAlongOneAxis));
}

onnx::AttributeProto& add_attribute(onnx::NodeProto& node, const std::string& name,
                                    onnx::AttributeProto::AttributeType type) {
  onnx::AttributeProto& attribute = *node.add_attribute();
  attribute.set_name(name);
  attribute.set_type(type);
  return attribute;
}

/// Appends a node that helps to compute `result`, and names its output after that.
onnx::NodeProto& add_step(Nodes& nodes, const std::string& op, const std::vector<std::string>& inputs,
                          const std::string& result, std::string_view role) {
  onnx::NodeProto& node = *nodes.Add();
  node.set_op_type(op);
  for (const std::string& input : inputs) node.add_input(input);
  node.add_output(role.empty() ? result : text::format("{}/qtune/{}", result, role));
  return node;
}

/// The old Hardmax takes all axes from `axis` on as one.
void add_old_hardmax(Nodes& nodes, const onnx::NodeProto& hardmax) {
  const std::string& input = hardmax.input(0);
  const std::string& result = hardmax.output(0);
  const auto axis = std::ranges::find(hardmax.attribute(), "axis", &onnx::AttributeProto::name);
  onnx::NodeProto& rows = add_step(nodes, "Flatten", {input}, result, "rows");
  add_attribute(rows, "axis", onnx::AttributeProto::INT).set_i(axis == hardmax.attribute().end() ? 1 : axis->i());
  const std::string chosen = add_step(nodes, "Hardmax", {rows.output(0)}, result, "chosen").output(0);
  const std::string shape = add_step(nodes, "Shape", {input}, result, "shape").output(0);
  add_step(nodes, "Reshape", {chosen, shape}, result, "").set_name(hardmax.name());
}

/// Whether the scales are constants, and none is below 1.
bool only_enlarges(const onnx::GraphProto& graph, const std::string& scales) {
  const auto found = std::ranges::find(graph.initializer(), scales, &onnx::TensorProto::name);
  if (found == graph.initializer().end()) return false;
  const std::vector<double> values = values_of(array_of(*found));
  return !values.empty() && std::ranges::min(values) >= 1;
}

/// The old Resize aligns the images' first pixels. Its nearest pixel is the one before along an axis that it enlarges,
/// and the one after along an axis that it shrinks; the new one takes a node for each.
void add_old_resize(Nodes& nodes, onnx::NodeProto resize, const onnx::GraphProto& graph) {
  constexpr int kScales = 2;
  const auto set = [](onnx::NodeProto& node, const std::string& name, const std::string& value) {
    add_attribute(node, name, onnx::AttributeProto::STRING).set_s(value);
  };
  const auto mode = std::ranges::find(resize.attribute(), "mode", &onnx::AttributeProto::name);
  const bool is_nearest = mode == resize.attribute().end() || mode->s() == "nearest";
  discard_if(*resize.mutable_attribute(), [](const auto& attribute) { return attribute.name() != "mode"; });
  set(resize, "coordinate_transformation_mode", "asymmetric");
  if (is_nearest && !only_enlarges(graph, resize.input(kScales))) {
    const std::string result = resize.output(0);
    const std::string scales = resize.input(kScales);
    onnx::NodeProto& one = add_step(nodes, "Constant", {}, result, "one");
    add_attribute(one, "value_float", onnx::AttributeProto::FLOAT).set_f(1);
    const std::string down = add_step(nodes, "Min", {scales, one.output(0)}, result, "down").output(0);
    const std::string up = add_step(nodes, "Max", {scales, one.output(0)}, result, "up").output(0);
    onnx::NodeProto& shrunk = add_step(nodes, "Resize", {resize.input(0), "", down}, result, "shrunk");
    *shrunk.mutable_attribute() = resize.attribute();
    set(shrunk, "nearest_mode", "ceil");
    resize.set_input(0, shrunk.output(0));
    resize.set_input(kScales, up);
  }
  if (is_nearest) set(resize, "nearest_mode", "floor");
  nodes.Add(std::move(resize));
}

/// Takes a graph that the converter has raised from the opset `from` to 13 or later.
void restore_old_meanings(onnx::GraphProto& graph, std::int64_t from) {
  Nodes nodes;
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (auto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) restore_old_meanings(*attribute.mutable_g(), from);
    }
    if (!is_standard(node.domain()) || !converter_changes(node.op_type(), from, kHardmaxAlongOneAxis)) {
      nodes.Add(std::move(node));
    } else if (node.op_type() == "Hardmax") {
      add_old_hardmax(nodes, node);
    } else {
      add_old_resize(nodes, std::move(node), graph);
    }
  }
  graph.mutable_node()->Swap(&nodes);
}

/// To convert a function, the inliner needs the type of each argument of a call.
void declare_all_types(onnx::ModelProto& proto) {
  onnx::GraphProto& graph = *proto.mutable_graph();
  onnx::shape_inference::InferShapes(proto);
  for (const onnx::TensorProto& tensor : graph.initializer()) {
    onnx::ValueInfoProto& value = *graph.add_value_info();
    value.set_name(tensor.name());
    onnx::TypeProto::Tensor& type = *value.mutable_type()->mutable_tensor_type();
    type.set_elem_type(tensor.data_type());
    onnx::TensorShapeProto& shape = *type.mutable_shape();
    for (const std::int64_t extent : tensor.dims()) shape.add_dim()->set_dim_value(extent);
  }
}

}  // namespace

void inline_functions(onnx::ModelProto& proto, const std::filesystem::path& path) try {
  if (proto.functions().empty()) return;
  bool needs_converter = false;
  for (onnx::FunctionProto& function : *proto.mutable_functions()) {
    onnx::OperatorSetIdProto* const own = standard_opset(function);
    if (own == nullptr || standard_opset(proto) == nullptr) continue;
    const std::int64_t wanted = standard_opset(proto)->version();
    bool means_the_same = true;
    for_each_standard_node(function.node(), [&](const onnx::NodeProto& node) {
      means_the_same &= definition_of(node, own->version()) == definition_of(node, wanted);
      if (!converter_changes(node.op_type(), own->version(), wanted)) return;
      throw std::runtime_error(text::format("the {} in '{}' means one thing at its opset, {}, and another at {}",
                                            node.op_type(), function.name(), own->version(), wanted));
    });
    if (means_the_same) own->set_version(wanted);
    needs_converter |= !means_the_same;
  }
  if (needs_converter) declare_all_types(proto);
  onnx::inliner::InlineLocalFunctions(proto, needs_converter);
} catch (const std::exception& error) {
  refuse("the functions of '{}' cannot be inlined: {}; export it without functions", path.string(), error.what());
}

void lower_opset(onnx::ModelProto& proto) {
  onnx::OperatorSetIdProto& opset = *standard_opset(proto);
  const std::int64_t newest_known = onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map().at("").second;
  if (opset.version() <= kNewestRunnableOpset || opset.version() > newest_known) return;
  std::int64_t needed = kNewestRunnableOpset;
  for_each_standard_node(proto.graph().node(), [&](const onnx::NodeProto& node) {
    needed = std::max(needed, definition_of(node, opset.version()));
  });
  opset.set_version(needed);
}

void require_scale_axes(Model& model) try {
  constexpr int kFirstOpsetWithScaleAxes = 13;
  const std::int64_t from = model.graph.opsets.at("");
  if (from >= kFirstOpsetWithScaleAxes) return;
  const Weights weights = weights_of(model.graph);
  onnx::ModelProto proto = proto_of(model.graph, weights);
  onnx::shape_inference::InferShapes(proto);  // some conversions go by rank
  proto = onnx::version_conversion::ConvertVersion(proto, kFirstOpsetWithScaleAxes);
  proto.set_ir_version(std::max<std::int64_t>(proto.ir_version(), onnx::IR_VERSION_2020_5_8));
  proto.mutable_graph()->clear_value_info();
  normalize(proto, model.path);  // so that the constants that the converter added are known
  restore_old_meanings(*proto.mutable_graph(), from);
  normalize(proto, model.path);
  Graph raised = graph_of(std::move(proto), model.path, weights);
  raised.data_folder = model.graph.data_folder;
  model.graph = infer_types(std::move(raised));
} catch (const std::exception& error) {
  refuse("'{}' cannot be converted to opset 13 ({}); export it with that opset or a later one", model.path.string(),
         error.what());
}

}  // namespace qtune
