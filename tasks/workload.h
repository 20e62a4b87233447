// What to compute: an operator, a value for each of its fields, and the steps of an epilogue. Nothing here knows any
// one operator; operator.h says what an operator declares. docs/reference/workloads.md is the manual.
//
// Here and in every other folder, std::invalid_argument means bad input (exit status 2) and any other exception a
// failure (exit status 1). Either message is one line that names the thing, the cause and the remedy.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/expr.h"
#include "tasks/type.h"

namespace qtune {

struct Operator;
struct Step;

/// How activations, residuals and outputs lie in memory. A matmul's are `rows`. The others are those of images, and
/// all are [batch][channels / B][height][width][B]: B is every channel, 1, 4 or 32.
enum class Layout { rows, nhwc, nchw, nchw4c, nchw32c };

inline constexpr std::array<std::string_view, 5> kLayoutNames{"rows", "nhwc", "nchw", "nchw4c", "nchw32c"};
inline constexpr std::array kImageLayouts{Layout::nhwc, Layout::nchw, Layout::nchw4c, Layout::nchw32c};

constexpr std::string_view name_of(Layout layout) { return kLayoutNames.at(static_cast<std::size_t>(layout)); }

/// What is done to an operator's results before they are stored.
struct Epilogue {
  std::vector<const Step*> steps;  // in the order in which they apply

  bool has(const Step& step) const;

  /// Puts the step after all others of its stage, unless it is there already.
  void add(const Step& step);

  bool operator==(const Epilogue&) const = default;
};

/// Everything that decides which code is needed. Values of scales, zero points and clamps are run-time arguments.
struct Workload {
  const Operator* op = nullptr;
  std::vector<std::int64_t> values;  // of the operator's fields, in their order. A word is its position in the list.
  Epilogue epilogue;
  std::string formula;  // as formula/formula.h writes it, or empty. The operator says what it applies to.

  bool operator==(const Workload&) const = default;
};

/// The most elements in any one tensor of a workload.
inline constexpr std::int64_t kMaxTensorElements = (std::int64_t{1} << 31) - 1;

/// Throws std::invalid_argument for a workload that the arithmetic does not define, or that is past the limit.
void validate(const Workload& workload);

std::string_view operator_name(const Workload& workload);

/// Multiply-adds of one evaluation.
std::int64_t macs(const Workload& workload);

/// The size of a workload's tensors together, vectors of scales and biases aside.
std::int64_t tensor_bytes(const Workload& workload);

/// `rows` if the operator has no layout.
Layout layout_of(const Workload& workload);

/// The same workload with its images in that layout. One that has no images stays as it is.
Workload with_layout(Workload workload, Layout layout);

/// The run-time sizes: those that a kernel is tuned for, and is given again in each run.
Sizes sizes_of(const Workload& workload);

/// The same workload at other run-time sizes. Names that are none of its own are passed over.
Workload resized(Workload workload, const Sizes& sizes);

/// How many doublings of the loops' extents lie between two workloads of one operator, and a little more for any other
/// difference. It is 0 only if they are equal, and never less than the doublings between their multiply-adds.
double distance_between(const Workload& one, const Workload& other);

/// What distance_between() adds for shapes that differ, and again for other fields or epilogues that do.
inline constexpr double kDistanceOfDifference = 0.25;

}  // namespace qtune
