// What an operator or a step declares of each thing that its kernels read or write.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/expr.h"
#include "tasks/type.h"

namespace qtune {

/// [batch][heads][rows] runs of `length` elements. A kernel takes a stride for each of those three axes, and needs
/// only the runs to be contiguous. A convolution's run is a whole image.
template <class Count>
struct RunsOf {
  Count batch = 1;
  Count heads = 1;
  Count rows = 1;
  Count length = 1;

  Count elements() const { return batch * heads * rows * length; }
};

using Runs = RunsOf<std::int64_t>;

inline Runs runs_at(const RunsOf<Expr>& shape, const Sizes& sizes) {
  return {shape.batch.at(sizes), shape.heads.at(sizes), shape.rows.at(sizes), shape.length.at(sizes)};
}

/// [channels / block][height][width][block]. Lanes that fill up the last block may hold anything in an input, and
/// are left as they are in an output.
struct Image {
  std::int64_t channels = 1;
  std::int64_t height = 1;
  std::int64_t width = 1;
  std::int64_t block = 1;

  std::int64_t pixels() const { return height * width; }
  std::int64_t stored_channels() const { return round_up(channels, block); }
  std::int64_t elements() const { return stored_channels() * pixels(); }

  /// Images follow each other.
  std::int64_t index_of(std::int64_t image, std::int64_t channel, std::int64_t pixel) const {
    return image * elements() + (channel / block * pixels() + pixel) * block + channel % block;
  }
  std::int64_t channel_at(std::int64_t index) const {
    return index % elements() / (pixels() * block) * block + index % block;
  }
};

enum class Role {
  input,     // each run reads it
  weights,   // only packing reads it, once
  constant,  // packing and each run read it
  output,
  scalar,  // an s32 or f32 that is passed by value
};

struct Operand {
  std::string_view name;  // in a kernel's argument, in the C API and in messages
  Role role = Role::input;
  Type type = Type::f32;
  RunsOf<Expr> shape;       // in terms of the run-time sizes
  std::string_view title;   // of a tensor, as in "the activation". A vector has none, and counts towards no limit.
  bool is_strided = false;  // whether a caller may leave gaps between its runs
  bool is_present = true;   // if not, the argument still has the member, as 0, so that a kernel can name it
  bool is_cold = false;     // in a model it comes from memory and not from a cache, so it is timed that way

  std::optional<Image> image;  // what a run of the output holds, if that is an image
  std::optional<Type> range;   // a scalar must lie in the range of this type, if that has 8 bits
  bool is_divisor = false;     // a scalar must not be 0
  bool is_flag = false;        // an s32 output that a kernel sets to 1 or leaves alone, so a caller clears it first
};

}  // namespace qtune
