#include "graph/editor.h"

#include <utility>

namespace qtune {

Editor::Editor(const Graph& source) : source_(source), result_(source) {
  result_.take_nodes();
  for (const auto* declarations : {&source.scope().annotations, &source.scope().outputs}) {
    for (const Declaration& declaration : *declarations) declared_.insert(declaration.name);
  }
}

std::string Editor::add(Node node) {
  if (node.outputs.empty()) node.outputs = {fresh_name()};
  result_.add(std::move(node));
  return result_.nodes.back().output();
}

std::string Editor::repeat(Node node, const std::string& first_input) {
  node.inputs.front() = first_input;
  return add({.op = node.op, .inputs = node.inputs, .attributes = node.attributes, .domain = node.domain});
}

std::string Editor::constant(Array array) {
  std::string name = fresh_name();
  result_.store(name, share(std::move(array)));
  return name;
}

std::string Editor::constant(const std::string& hint, const SharedConstant& shared) {
  const auto [entry, is_new] = shared_names_.try_emplace(shared);
  if (is_new) {
    entry->second = fresh_name(hint);
    result_.store(entry->second, shared);
  }
  return entry->second;
}

std::string Editor::integers(const Extents& values) {
  const std::string bytes(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(std::int64_t));
  return constant({Element::s64, {std::ssize(values)}, bytes});
}

std::string Editor::cast(const std::string& tensor, Element to) {
  return add({"Cast", {tensor}, {{"to", static_cast<std::int64_t>(to)}}});
}

std::string Editor::input(Element element) {
  std::string name = fresh_name();
  result_.add_input({name, element});
  return name;
}

std::string Editor::fresh_name() {
  std::string name;
  do {
    name = "qtune/" + std::to_string(names_++);
  } while (result_.tensors.contains(name));
  return name;
}

std::string Editor::fresh_name(const std::string& hint) { return result_.reserve_name(hint); }

void Editor::declare(const std::string& tensor, Element element, const Extents& shape) {
  if (!declared_.insert(tensor).second) return;
  std::vector<Dimension> dimensions(shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] >= 0) dimensions[axis].extent = shape[axis];
  }
  result_.scope().annotations.push_back({tensor, element, std::move(dimensions)});
}

Graph Editor::finish() {
  for (const Node& node : std::span(source_.nodes).subspan(source_.main_size())) result_.add(node);
  return std::move(result_);
}

}  // namespace qtune
