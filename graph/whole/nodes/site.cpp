#include "graph/whole/nodes/site.h"

#include <algorithm>

#include "base/format.h"

namespace qtune::whole {

bool NodeSite::has(std::size_t position) const {
  if (!stand_ins.empty()) return position < stand_ins.size();
  const std::string& name = node.input(position);
  return !name.empty() && !is_empty(graph[name]);
}

Ref NodeSite::input(std::size_t position) const {
  if (!has(position)) throw NotCovered(text::format("its input {} is missing or empty", position));
  return stand_ins.empty() ? tensor(node.input(position)) : stand_ins[position];
}

std::vector<double> NodeSite::numbers(std::size_t position) const {
  if (!has(position)) return {};
  const std::string& name = node.input(position);
  if (!graph.has_array(name)) throw NotCovered(text::format("its shape depends on the data, through '{}'", name));
  return values_of(graph.array(name));
}

Extents NodeSite::integers(std::size_t position, const std::string& attribute) const {
  if (!has(position)) return node.list(attribute);
  Extents integers;
  for (const double number : numbers(position)) {
    integers.push_back(static_cast<std::int64_t>(std::clamp(number, -0x1p40, 0x1p40)));  // a Slice's ends are huge
  }
  return integers;
}

std::size_t NodeSite::axis(std::int64_t given, std::size_t rank) const {
  const auto count = static_cast<std::int64_t>(rank);
  if (given < -count || given >= count) throw NotCovered(text::format("it has no axis {}", given));
  return given < 0 ? given + count : given;
}

std::size_t NodeSite::axis_attribute(std::int64_t usual, std::size_t rank) const {
  return axis(static_cast<std::int64_t>(node.attribute("axis", static_cast<double>(usual))), rank);
}

const Extents& NodeSite::output_shape(std::size_t position) const {
  const std::optional<Extents>& shape = graph[node.outputs.at(position)].shape;
  if (!shape) throw NotCovered("the shape of its result is unknown");
  return *shape;
}

const Lowering* lowering_of(const std::string& op) {
  static const Lowerings kAll = [] {
    Lowerings all;
    for (const auto family :
         {arithmetic_lowerings, activation_lowerings, movement_lowerings, gathering_lowerings, reduction_lowerings,
          image_lowerings, quantized_lowerings, product_lowerings, transformer_lowerings}) {
      all.merge(family());
    }
    return all;
  }();
  const auto entry = kAll.find(op);
  return entry == kAll.end() ? nullptr : &entry->second;
}

}  // namespace qtune::whole
