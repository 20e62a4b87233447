// Sparse constants, which pruning tools write, become plain ones.
#include <algorithm>

#include "base/message.h"
#include "formats/onnx/proto.h"
#include "tasks/workload.h"

namespace qtune {
namespace {

/// The indices are a position for each value, or a row of coordinates for each.
Array dense_of(const onnx::SparseTensorProto& sparse, const std::string& name, const std::filesystem::path& path) {
  const auto require = [&](bool holds) {
    if (!holds) refuse("'{}' is damaged: the sparse tensor '{}' is not valid; export it again", path.string(), name);
  };
  const Array values = array_of(sparse.values());
  const std::vector<double> indices = values_of(array_of(sparse.indices()));
  Array dense{values.element, {sparse.dims().begin(), sparse.dims().end()}};
  const std::size_t width = bytes_of(dense.element);
  require(width != 0 && std::ranges::all_of(dense.shape, [](std::int64_t extent) { return extent >= 0; }));
  if (elements_of(dense.shape) > kMaxTensorElements) {
    refuse("the sparse tensor '{}' of '{}' is {}, past the limit of {} elements; split it", name, path.string(),
           text_of(dense.shape), kMaxTensorElements);
  }
  const Extents axes = sparse.indices().dims_size() == 2 ? dense.shape : Extents{elements_of(dense.shape)};
  const std::size_t count = values.bytes.size() / width;
  require(indices.size() == count * axes.size());

  dense.bytes.resize(elements_of(dense.shape) * width);
  for (std::size_t i = 0; i < count; ++i) {
    std::int64_t position = 0;
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      const double index = indices[i * axes.size() + axis];
      require(index >= 0 && index < static_cast<double>(axes[axis]));
      position = position * axes[axis] + static_cast<std::int64_t>(index);
    }
    std::copy_n(&values.bytes[i * width], width, &dense.bytes[position * width]);
  }
  return dense;
}

}  // namespace

void densify(onnx::GraphProto& graph, const std::filesystem::path& path) {
  const auto add = [&](const onnx::SparseTensorProto& sparse, const std::string& name) {
    add_initializer(graph, name, dense_of(sparse, name, path));
    discard_if(*graph.mutable_input(), [&](const auto& input) { return input.name() == name; });
  };
  for (const onnx::SparseTensorProto& sparse : graph.sparse_initializer()) add(sparse, sparse.values().name());
  graph.clear_sparse_initializer();
  discard_if(*graph.mutable_node(), [&](const onnx::NodeProto& node) {
    const bool is_sparse = node.op_type() == "Constant" && node.attribute_size() == 1 && node.output_size() == 1 &&
                           node.attribute(0).has_sparse_tensor();
    if (is_sparse) add(node.attribute(0).sparse_tensor(), node.output(0));
    return is_sparse;
  });
}

}  // namespace qtune
