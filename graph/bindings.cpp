#include "graph/bindings.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "base/format.h"
#include "base/message.h"
#include "tasks/workload.h"

namespace qtune {
namespace {

using Values = std::map<std::string, std::int64_t>;

/// What a suggested flag offers for a dimension of which nothing is known.
constexpr std::int64_t kExampleExtent = 128;

std::string example_flag(const Declaration& input) {
  Extents shape;
  for (const Dimension& dimension : *input.dimensions) {
    shape.push_back(dimension.extent.value_or(shape.empty() ? 1 : kExampleExtent));
  }
  return text::format("--input {}={}", input.name, text_of(shape));
}

void check_dims(const std::vector<Declaration>& inputs, const ShapeOptions& options) {
  std::set<std::string> known;
  for (const Declaration& input : inputs) {
    if (!input.dimensions) continue;
    for (const Dimension& dimension : *input.dimensions) known.insert(dimension.name);
  }
  known.erase("");
  for (const auto& [name, values] : options.dims) {
    if (!known.contains(name)) {
      refuse("--dim {} names no dimension of the model's inputs, which have {}; correct or remove it", name,
             list_of({known.begin(), known.end()}));
    }
    if (values.empty() || std::ranges::min(values) < 0) {
      refuse("--dim {0} needs sizes that are not negative; write --dim {0}={1}", name, kExampleExtent);
    }
  }
}

void check_input(const std::vector<Declaration>& inputs, const std::string& name, const Extents& shape,
                 const ShapeOptions& options) {
  const auto input = std::ranges::find(inputs, name, &Declaration::name);
  if (input == inputs.end()) {
    std::vector<std::string> known(inputs.size());
    std::ranges::transform(inputs, known.begin(), &Declaration::name);
    refuse("--input {} names no input of the model, which has {}; correct or remove it", name, list_of(known));
  }
  const std::string flag = text::format("--input {}={}", name, text_of(shape));
  if (!shape.empty() && std::ranges::min(shape) < 0) refuse("{} has a negative extent; give the real size", flag);
  if (!input->dimensions) return;
  const std::vector<Dimension>& declared = *input->dimensions;
  if (!allows(*input, shape)) {
    refuse("{} contradicts the model, which declares {}; try {}", flag, declaration_of(declared), example_flag(*input));
  }
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const auto dim = options.dims.find(declared[axis].name);
    if (dim == options.dims.end() || dim->second == Extents{shape[axis]}) continue;
    refuse("{} contradicts --dim {}, which is its axis {}; remove one of them", flag, dim->first, axis);
  }
}

/// The named dimensions that --input settles. Some exporters give unrelated dimensions one name, so two inputs may
/// disagree; they then settle nothing.
Values implied_by_inputs(const std::vector<Declaration>& inputs, const ShapeOptions& options) {
  std::map<std::string, std::set<std::int64_t>> seen;
  for (const Declaration& input : inputs) {
    const auto given = options.inputs.find(input.name);
    if (given == options.inputs.end() || !input.dimensions) continue;
    for (std::size_t axis = 0; axis < given->second.size(); ++axis) {
      seen[(*input.dimensions)[axis].name].insert(given->second[axis]);
    }
  }
  Values values;
  for (const auto& [name, extents] : seen) {
    if (!name.empty() && extents.size() == 1) values[name] = *extents.begin();
  }
  return values;
}

std::vector<Values> combinations_of(const Values& settled, const ShapeOptions& options) {
  std::vector<Values> combinations{settled};
  for (const auto& [name, extents] : options.dims) {
    if (combinations.size() * extents.size() > kMaxCombinations) {
      refuse("the values of --dim make more than {} combinations; give fewer", kMaxCombinations);
    }
    for (const Values& values : std::exchange(combinations, {})) {
      for (const std::int64_t extent : extents) combinations.emplace_back(values)[name] = extent;
    }
  }
  return combinations;
}

Extents shape_of(const Declaration& input, const Values& values, std::set<std::string>& notices) {
  if (!input.dimensions)
    refuse("input '{0}' declares no shape; add --input {0}=1x128, with its real shape", input.name);
  Extents shape;
  for (const auto& [extent, name] : *input.dimensions) {
    if (extent || values.contains(name)) {
      shape.push_back(extent ? *extent : values.at(name));
    } else if (shape.empty()) {
      shape.push_back(1);
      notices.insert(one_line(
          name.empty() ? text::format("taking the first dimension of input '{}' as 1; --input sets it", input.name)
                       : text::format("taking the dimension '{0}' as 1; --dim {0}=N sets it", name)));
    } else if (name.empty()) {
      refuse("input '{}' has an unbound dimension without a name, in {}; add {}", input.name,
             declaration_of(*input.dimensions), example_flag(input));
    } else {
      refuse("input '{0}' has the unbound dimension '{1}'; add --dim {1}={2}", input.name, name, kExampleExtent);
    }
  }
  return shape;
}

/// Each --shapes is bound as if its shapes had been given with --input.
Bindings bind_each_set(const std::vector<Declaration>& inputs, const ShapeOptions& options) {
  Bindings all;
  for (InputShapes set : options.shapes) {
    for (const auto& [name, shape] : options.inputs) {
      if (!set.emplace(name, shape).second) refuse("both --shapes and --input give '{}'; remove one of them", name);
    }
    Bindings own = bind_inputs(inputs, {options.dims, set});
    std::ranges::move(own.shapes, std::back_inserter(all.shapes));
    if (all.shapes.size() > kMaxCombinations)
      refuse("there are more than {} sets of sizes; give fewer", kMaxCombinations);
    all.notices = std::move(own.notices);
  }
  return all;
}

}  // namespace

std::string declaration_of(const std::vector<Dimension>& dimensions) {
  std::string text;
  for (const auto& [extent, name] : dimensions) {
    if (!text.empty()) text += ", ";
    text += extent ? std::to_string(*extent) : (name.empty() ? "?" : name);
  }
  return "[" + text + "]";
}

bool allows(const Declaration& input, const Extents& shape) {
  const auto fits = [](const Dimension& dimension, std::int64_t size) {
    return dimension.extent.value_or(size) == size;
  };
  return !input.dimensions || std::ranges::equal(*input.dimensions, shape, fits);
}

Bindings bind_inputs(const std::vector<Declaration>& inputs, const ShapeOptions& options) {
  if (!options.shapes.empty()) return bind_each_set(inputs, options);
  check_dims(inputs, options);
  for (const auto& [name, shape] : options.inputs) check_input(inputs, name, shape, options);

  std::vector<InputShapes> all;
  std::set<std::string> notices;
  for (const Values& values : combinations_of(implied_by_inputs(inputs, options), options)) {
    InputShapes& shapes = all.emplace_back(options.inputs);
    for (const Declaration& input : inputs) {
      if (!shapes.contains(input.name)) shapes[input.name] = shape_of(input, values, notices);
      if (elements_of(shapes[input.name]) <= kMaxTensorElements) continue;
      refuse("input '{}' is {}, past the limit of {} elements; use a smaller shape", input.name,
             text_of(shapes[input.name]), kMaxTensorElements);
    }
  }
  return {std::move(all), {notices.begin(), notices.end()}};
}

std::string name_of_sizes(const std::vector<Declaration>& inputs, const ShapeOptions& options,
                          const InputShapes& shapes) {
  std::map<std::string, std::string> values;
  for (const Declaration& input : inputs) {
    for (std::size_t axis = 0; input.dimensions && axis < input.dimensions->size(); ++axis) {
      const std::string& dimension = (*input.dimensions)[axis].name;
      if (options.dims.contains(dimension)) values[dimension] = std::to_string(shapes.at(input.name).at(axis));
    }
    const auto names_it = [&](const InputShapes& set) { return set.contains(input.name); };
    if (std::ranges::any_of(options.shapes, names_it)) values[input.name] = text_of(shapes.at(input.name));
  }
  std::string name;
  for (const auto& [what, value] : values) name += text::format("{}{}={}", name.empty() ? "" : " ", what, value);
  return name;
}

InputShapes nearest_shapes(const std::vector<Declaration>& inputs, InputShapes shapes,
                           const std::map<std::string, Extents>& dims) {
  check_dims(inputs, {.dims = dims});
  for (const Declaration& input : inputs) {
    for (std::size_t axis = 0; input.dimensions && axis < input.dimensions->size(); ++axis) {
      const auto sizes = dims.find((*input.dimensions)[axis].name);
      if (sizes == dims.end()) continue;
      std::int64_t& extent = shapes.at(input.name).at(axis);
      extent = std::ranges::min(sizes->second, {}, [&](std::int64_t size) {
        constexpr double kEmpty = 0.5;  // stands for 0, which has no logarithm
        return std::abs(
            std::log(std::max(static_cast<double>(size), kEmpty) / std::max(static_cast<double>(extent), kEmpty)));
      });
    }
  }
  return shapes;
}

}  // namespace qtune
