// A task of TVM's operator library, as an AutoTVM log names it.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "tasks/workload.h"

namespace qtune::autotvm {

/// A tensor has both its shape and its type. A flag is the number 0 or 1, and None has nothing.
struct Argument {
  std::vector<std::int64_t> numbers;
  std::string word;

  auto operator<=>(const Argument&) const = default;
};

struct TvmCall {
  std::string name;  // such as conv2d_NCHWc_int8.cuda
  std::vector<Argument> arguments;

  auto operator<=>(const TvmCall&) const = default;
};

/// A convolution is NHWC, however TVM laid it out. Throws std::invalid_argument with the reason that there is none.
Workload workload_of(const TvmCall& call);

/// The layout in which TVM ran a call that has a workload: one of qtune's names, or else one such as "hwnc".
std::string data_layout_of(const TvmCall& call);

}  // namespace qtune::autotvm
