// Recipes that are built by hand, and what they must give by the operators' references.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "deploy/whole/link.h"

namespace qtune::test {

/// Constants are shared between all recipes of one writer, as a model's are between its sizes.
class RecipeWriter {
 public:
  /// Returns the one that was being written, and begins another.
  whole::Recipe finish(std::string sizes);

  whole::BufferId input(const std::string& name, int element, std::vector<std::int64_t> shape);

  /// `given` has buffers for some operands. The others that it reads become constants of random values, which depend
  /// on `node` alone. Gives the first output, which is an output of the model if `output` names it.
  whole::BufferId call(const std::string& node, const std::string& key,
                       const std::map<std::string, whole::BufferId>& given, const std::string& output = "");

 private:
  whole::BufferId add(whole::Buffer buffer);

  whole::Recipe recipe_;
  std::map<std::string, std::shared_ptr<const std::string>> constants_;
};

/// "x" -> `layers` of a widening product and a narrowing one with a residual -> "hidden" -> its product with itself,
/// whose weights are variable -> "scores". There is a recipe for each number of tokens.
std::vector<whole::Recipe> encoder(const std::vector<std::int64_t>& tokens, int layers = 2, int width = 32);

using Values = std::vector<std::string>;

Values random_inputs(const whole::Recipe& recipe, std::uint64_t seed);

/// Every buffer's bytes after one inference.
Values evaluate(const whole::Recipe& recipe, const Values& inputs);
Values outputs_of(const whole::Recipe& recipe, const Values& buffers);

/// With an empty history, or that one.
aot::Build compiled(std::span<const whole::Recipe> recipes, const Device& device, const History* history = nullptr);

/// The pointers that a run takes.
std::vector<void*> addresses_of(Values& values);
Values blank_outputs(const whole::Recipe& recipe);

}  // namespace qtune::test
