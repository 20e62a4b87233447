#include "tuner/measure/problem.h"

#include <cmath>
#include <cstring>
#include <utility>

#include "base/format.h"

namespace qtune {
namespace {

std::string place_of(const Workload& workload, std::int64_t index) {
  const Operand output = output_of(workload);
  const std::int64_t length = output.shape.length.at(sizes_of(workload));
  if (!output.image) return text::format("row {}, column {}", index / length, index % length);
  const Image& image = *output.image;
  const std::int64_t pixel = index / image.block % image.pixels();
  return text::format("image {}, channel {}, y {}, x {}", index / length, image.channel_at(index), pixel / image.width,
                      pixel % image.width);
}

}  // namespace

Problem make_problem(const Workload& workload, std::uint64_t seed, Pattern pattern) {
  Operands operands = make_operands(workload, seed, pattern);
  Bytes expected = reference(workload, operands);
  return {workload, std::move(operands), std::move(expected)};
}

std::optional<std::string> find_difference(const Problem& problem, const Bytes& actual) {
  if (actual == problem.expected) return std::nullopt;
  const Type type = output_of(problem.workload).type;
  const int size = bytes_of(type);
  const std::int64_t outputs = std::ssize(actual) / size;
  std::int64_t wrong = 0;
  std::string first;
  for (std::int64_t index = 0; index < outputs; ++index) {
    if (std::memcmp(&actual.at(index * size), &problem.expected.at(index * size), size) == 0) continue;
    const double is = element_of(type, actual.data(), index);
    const double should_be = element_of(type, problem.expected.data(), index);
    if (std::isnan(is) && std::isnan(should_be)) continue;
    if (wrong++ == 0)
      first = text::format("{} is {} and should be {}", place_of(problem.workload, index), is, should_be);
  }
  if (wrong == 0) return std::nullopt;
  return text::format("{} of {} outputs are wrong: {}", wrong, outputs, first);
}

}  // namespace qtune
