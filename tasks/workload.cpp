#include "tasks/workload.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "base/format.h"
#include "tasks/operator.h"
#include "tasks/step.h"

namespace qtune {
namespace {

/// Calls `visit` with each field and its numbers.
void for_each_field(auto& workload, const auto& visit) {
  std::size_t position = 0;
  for (const Field& field : workload.op->fields) {
    visit(field, std::span(workload.values).subspan(position, field.count));
    position += field.count;
  }
}

/// Order is meaning: a clamp before the bias is another computation, so it is refused and not sorted.
void validate_order(const Epilogue& epilogue) {
  for (std::size_t i = 0; i < epilogue.steps.size(); ++i) {
    const Step& later = *epilogue.steps[i];
    for (const Step* earlier : std::span(epilogue.steps).first(i)) {
      const bool repeats = earlier->stage == later.stage && earlier->kernel_class == later.kernel_class;
      if (!repeats && earlier->stage <= later.stage) continue;
      throw std::invalid_argument(text::format("the epilogue has {} after {}; {}", later.name, earlier->name,
                                               repeats ? "give one of them" : "give them in the other order"));
    }
  }
}

}  // namespace

bool Epilogue::has(const Step& step) const { return std::ranges::find(steps, &step) != steps.end(); }

void Epilogue::add(const Step& step) {
  if (!has(step)) steps.insert(std::ranges::upper_bound(steps, step.stage, {}, &Step::stage), &step);
}

bool is_linear(const Epilogue& epilogue) { return std::ranges::all_of(epilogue.steps, &Step::is_linear); }

void validate(const Workload& workload) {
  validate_order(workload.epilogue);
  workload.op->validate(workload);
}

std::string_view operator_name(const Workload& workload) { return workload.op->name; }

std::vector<Operand> operands_of(const Workload& workload) {
  std::vector<Operand> operands = workload.op->operands(workload);
  std::erase_if(operands, [](const Operand& operand) { return !operand.is_present; });
  return operands;
}

Operand output_of(const Workload& workload) {
  const std::vector<Operand> operands = operands_of(workload);
  return *std::ranges::find(operands, Role::output, &Operand::role);
}

bool has_constant_weights(const Workload& workload) {
  return std::ranges::count(operands_of(workload), Role::weights, &Operand::role) != 0;
}

Operands make_operands(const Workload& workload, std::uint64_t seed, Pattern pattern) {
  Random random(seed);
  return workload.op->draw(workload, random, pattern);
}

std::int64_t macs(const Workload& workload) {
  std::int64_t count = 1;
  for (const std::int64_t extent : workload.op->loops(workload)) count *= extent;
  return count;
}

std::int64_t tensor_bytes(const Workload& workload) {
  const Sizes sizes = sizes_of(workload);
  std::int64_t bytes = 0;
  for (const Operand& operand : operands_of(workload)) {
    if (!operand.title.empty()) bytes += runs_at(operand.shape, sizes).elements() * bytes_of(operand.type);
  }
  return bytes;
}

Layout layout_of(const Workload& workload) {
  Layout layout = Layout::rows;
  for_each_field(workload, [&](const Field& field, auto numbers) {
    if (field.kind == Field::Kind::layout) layout = static_cast<Layout>(numbers.front());
  });
  return layout;
}

Workload with_layout(Workload workload, Layout layout) {
  if (layout_of(workload) == Layout::rows) return workload;
  for_each_field(workload, [&](const Field& field, auto numbers) {
    if (field.kind == Field::Kind::layout) numbers.front() = static_cast<std::int64_t>(layout);
  });
  return workload;
}

Sizes sizes_of(const Workload& workload) {
  Sizes sizes;
  for_each_field(workload, [&](const Field& field, auto numbers) {
    if (field.kind == Field::Kind::size) sizes.emplace(field.name, numbers.front());
  });
  return sizes;
}

Workload resized(Workload workload, const Sizes& sizes) {
  for_each_field(workload, [&](const Field& field, auto numbers) {
    const auto size = sizes.find(field.name);
    if (field.kind == Field::Kind::size && size != sizes.end()) numbers.front() = size->second;
  });
  return workload;
}

double distance_between(const Workload& one, const Workload& other) {
  bool same_shape = true;
  bool same_rest = one.epilogue == other.epilogue && one.formula == other.formula;
  for_each_field(one, [&](const Field& field, auto numbers) {
    const auto theirs = other.values.begin() + (numbers.data() - one.values.data());
    bool& same = field.kind == Field::Kind::size || field.kind == Field::Kind::shape ? same_shape : same_rest;
    same = same && std::equal(numbers.begin(), numbers.end(), theirs);
  });
  double distance = same_rest ? 0 : kDistanceOfDifference;
  if (same_shape && one.formula == other.formula) return distance;
  const std::vector<std::int64_t> from = one.op->loops(one);
  const std::vector<std::int64_t> to = other.op->loops(other);
  for (std::size_t i = 0; i < from.size(); ++i) {
    distance += std::abs(std::log2(static_cast<double>(to[i]) / static_cast<double>(from[i])));
  }
  return same_shape ? distance : distance + kDistanceOfDifference;
}

}  // namespace qtune
