// How the f32 GEMM of either target sees an operator. tasks/operators/float_sums.cpp defines the sums: one fmaf for
// each term, in the order of K. An operator is a class for one of its matrix products:
//
//   count(args), Product(args, index)   how many there are; and one of them
//   rows(), depth()                     its m and k
//   first_channel(), place(row)         where its outputs go
//   window(row), term(k)                an activation lies at window.start + term.offset,
//   is_input(window, term)              unless it is padding, which is +0
//   kRun                                K comes in runs of this many neighbours in memory; 0 if all of K is one
//   weight(column, k)
#pragma once

#include "templates/tensors.inc"

namespace qtune {

/// What a row's first term meets. `y` and `x` are those of a convolution's input.
struct Window {
  const f32* start;
  s32 y;
  s32 x;
};

/// How far from there another term's activation lies.
struct Term {
  s64 offset;
  s32 y;
  s32 x;
};

}  // namespace qtune
