#include "formats/onnx/extract.h"

#include <algorithm>
#include <set>
#include <utility>

#include "tasks/key.h"
#include "formats/onnx/bindings.h"
#include "formats/onnx/inference.h"
#include "graph/passes/match.h"
#include "formats/onnx/model.h"
#include "graph/passes/refusal.h"
#include "base/format.h"

namespace qtune {
namespace importer {
namespace {

/// Nobody should have to bind the dimensions of a model only to learn that it is float.
void require_candidates(const Model& model, const Graph& graph) {
  std::vector<Rejection> rejections;
  for (const Product& product : find_products(graph)) {
    if (!product.obstacle) return;
    rejections.push_back({product.node, *product.obstacle});
  }
  refuse_without_tasks(model.path, graph, rejections);
}

/// As in "batch=1 sequence=128": the value that each --dim has in these shapes.
std::string name_of_sizes(const Model& model, const ShapeOptions& options, const InputShapes& shapes) {
  std::map<std::string, std::int64_t> values;
  for (const Input& input : model.inputs) {
    for (std::size_t axis = 0; input.dimensions && axis < input.dimensions->size(); ++axis) {
      const std::string& dimension = (*input.dimensions)[axis].name;
      if (options.dims.contains(dimension)) values[dimension] = shapes.at(input.name).at(axis);
    }
  }
  std::string name;
  for (const auto& [dimension, value] : values) {
    name += text::format("{}{}={}", name.empty() ? "" : " ", dimension, value);
  }
  return name;
}

Extraction extract(const Model& model, const ShapeOptions& shapes) {
  const Graph graph = infer_graph(model, {});
  require_candidates(model, graph);
  const Bindings bindings = bind_inputs(model.inputs, shapes);

  Extraction extraction{.notices = bindings.notices, .files = {model.path}};
  extraction.files.insert(extraction.files.end(), model.external_files.begin(), model.external_files.end());
  std::set<std::pair<NodeId, std::string>> counted;
  std::map<NodeId, Rejection> rejected;
  const std::set<InputShapes> distinct(bindings.shapes.begin(), bindings.shapes.end());  // --dim may repeat a value
  std::set<std::string> sizes_done;
  for (const InputShapes& inputs : bindings.shapes) {
    const std::string sizes = name_of_sizes(model, shapes, inputs);
    if (!sizes_done.insert(sizes).second) continue;
    const Matches matches = match_model(model, inputs);
    for (const Match& match : matches.found) {
      const NodeId node = match.nodes.front();
      Workload workload = match.workload;
      workload.layout = workload_of(workload.shape).layout;
      const bool is_new = counted.emplace(node, key_of(workload)).second;
      Task task = is_new ? Task{workload, 1, {graph.nodes[node].name}} : Task{workload, 0};
      if (distinct.size() > 1) task.count_by_sizes[sizes] = 1;
      extraction.tasks.add(std::move(task));
    }
    for (const Rejection& rejection : matches.rejected) rejected.emplace(rejection.node, rejection);
    if (matches.notice && std::ranges::count(extraction.notices, *matches.notice) == 0) {
      extraction.notices.push_back(*matches.notice);
    }
  }

  std::vector<Rejection> rejections;
  for (const auto& [node, rejection] : rejected) {
    rejections.push_back(rejection);
    extraction.tasks.skip({graph.nodes[node].name, rejection.obstacle.reason});
  }
  if (counted.empty()) refuse_without_tasks(model.path, graph, rejections);
  return extraction;
}

}  // namespace
}  // namespace importer

Extraction extract_tasks(const std::filesystem::path& model, const ShapeOptions& shapes) {
  return importer::extract(importer::load_model(model), shapes);
}

}  // namespace qtune
