#include "deploy/library/sizes.h"

#include <array>
#include <stdexcept>

#include "runtime/cuda/limits.h"
#include "tasks/dimensions.h"
#include "base/format.h"

namespace qtune {
namespace {

constexpr std::array<RunTimeSize, 5> kSizes{{{"batch", &Arguments::batch},
                                             {"heads", &Arguments::heads},
                                             {"m", &Arguments::m},
                                             {"n", &Arguments::n},
                                             {"k", &Arguments::k}}};

constexpr std::int64_t kMaxColumns = 1 << 30;  // kernels round n and k up to tiles in 32 bits
constexpr std::int64_t kMaxGridX = (std::int64_t{1} << 31) - 1;
constexpr std::int64_t kMaxBufferBytes = std::int64_t{1} << 47;  // an address space

Strides strides_of(const Runs& runs) {
  const std::int64_t matrix = runs.rows * runs.length;
  return {.batch = runs.batch > 1 ? runs.heads * matrix : 0, .head = runs.heads > 1 ? matrix : 0, .row = runs.length};
}

/// A tensor is proportional to some run-time sizes and independent of the others, so doubling each tells which.
Extent elements_of(const Workload& workload, Runs Dimensions::* tensor) {
  const auto elements = [&](const Arguments& sizes) {
    return (dimensions_of(resized(workload, sizes)).*tensor).elements();
  };
  const Arguments ones{.batch = 1, .heads = 1, .m = 1, .n = 1, .k = 1};
  Extent extent{elements(ones)};
  for (const auto& [name, member] : run_time_sizes(op_of(workload))) {
    Arguments doubled = ones;
    doubled.*member = 2;
    if (elements(doubled) != extent.factor) extent.tiles.push_back({member, 1});
  }
  return extent;
}

double count_of(const Extent& extent, const Arguments& arguments) {
  auto count = static_cast<double>(extent.factor);
  for (const auto& [size, tile, scale] : extent.tiles) {
    count *= static_cast<double>(ceil_div(arguments.*size * scale, tile));
  }
  return count;
}

std::string sizes_as_text(Op op, const Arguments& arguments) {
  std::string sizes;
  for (const auto& [name, member] : run_time_sizes(op)) sizes += text::format(",{}={}", name, arguments.*member);
  return sizes.substr(1);
}

}  // namespace

std::span<const RunTimeSize> run_time_sizes(Op op) {
  if (op == Op::batch_matmul) return kSizes;
  return std::span(kSizes).subspan(op == Op::dense ? 2 : 0, 1);
}

Arguments arguments_of(const Workload& workload) {
  const auto [a, w, out, channels] = dimensions_of(workload);
  const auto [m, n, k] = product_of(workload);
  return {.batch = out.batch,
          .heads = out.heads,
          .m = m,
          .n = n,
          .k = k,
          .a_stride = strides_of(a),
          .w_stride = strides_of(w),
          .residual_stride = strides_of(out),
          .out_stride = strides_of(out)};
}

Workload resized(Workload workload, const Arguments& arguments) {
  if (auto* const dense = std::get_if<Dense>(&workload.shape)) dense->m = arguments.m;
  if (auto* const conv = std::get_if<Convolution>(&workload.shape)) conv->batch = arguments.batch;
  if (auto* const matmul = std::get_if<BatchMatmul>(&workload.shape)) {
    matmul->batch = arguments.batch;
    matmul->heads = arguments.heads;
    matmul->m = arguments.m;
    matmul->n = arguments.n;
    matmul->k = arguments.k;
  }
  return workload;
}

std::vector<Limit> limits_of(const Workload& workload, const Plan& plan, Target target) {
  std::vector<Limit> limits;
  const auto add = [&](std::string what, const Extent& count, std::int64_t most) {
    if (!count.tiles.empty()) limits.push_back({std::move(what), count, most});
  };
  add("elements in the activation", elements_of(workload, &Dimensions::a), kMaxTensorElements);
  add("elements in the weight", elements_of(workload, &Dimensions::w), kMaxTensorElements);
  add("elements in the output", elements_of(workload, &Dimensions::out), kMaxTensorElements);
  if (op_of(workload) == Op::batch_matmul) {
    add("columns", {1, {{&Arguments::n, 1}}}, kMaxColumns);
    add("terms in a sum", {1, {{&Arguments::k, 1}}}, kMaxColumns);
  }
  add("bytes of packed weights", plan.packed_bytes, kMaxBufferBytes);
  add("bytes of workspace", plan.workspace_bytes, kMaxBufferBytes);
  if (target != Target::cuda) return limits;
  for (const Launch& launch : plan.run) {
    for (const int axis : {0, 1, 2}) {
      add(text::format("blocks along {} in the grid of {}", "xyz"[axis], launch.kernel), launch.grid.at(axis),
          axis == 0 ? kMaxGridX : kMaxGridYZ);
    }
  }
  return limits;
}

void check_sizes(Op op, std::span<const Limit> limits, const Arguments& arguments) {
  for (const auto& [name, member] : run_time_sizes(op)) {
    if (arguments.*member >= 1 && arguments.*member <= kMaxTensorElements) continue;
    throw std::invalid_argument(
        text::format("the run-time size {} is {}; give one from 1 to {}", name, arguments.*member, kMaxTensorElements));
  }
  for (const auto& [what, extent, most] : limits) {
    const double count = count_of(extent, arguments);
    if (count <= static_cast<double>(most)) continue;
    throw std::invalid_argument(text::format("at {} there are {:.0f} {}, past the limit of {}; run it in smaller parts",
                                             sizes_as_text(op, arguments), count, what, most));
  }
}

}  // namespace qtune
