// dense and batch_matmul on the CPU's GEMM core. matmul.cpp gives the constants.
//
// Activations are packed into the workspace as [product][row], each row ending in its sum, with room for whole tiles.
// With kRunTimeSizes, a row and a panel are one unit long for each kUnitDepth of K; else one unit is the whole.
#pragma once

#include "templates/cpu/gemm/core.inc"

namespace qtune {

class Matmul {
 public:
  static constexpr bool kOneRun = true;
  static constexpr bool kHasIdleRows = false;
  static constexpr s64 kRowStride = kRunTimeSizes || kInPlace ? 0 : kOnStack ? kStackRowBytes : kRowUnitBytes;

  Matmul(const Arguments& args, s64 index) : args_(args), index_(kRunTimeSizes ? index : 0) {}

  s64 rows() const { return args_.m; }
  s64 depth() const { return depth_of(args_); }
  s64 first_channel() const { return 0; }
  s64 runs() const { return 1; }
  s64 run_steps() const {
    return kRunTimeSizes ? (depth() + kStepMultiple * kGroup - 1) / (kStepMultiple * kGroup) * kStepMultiple
                         : kRunSteps;
  }
  s64 run_offset(s64) const { return 0; }

  u8* panel(s64 panel) const {
    return static_cast<u8*>(args_.packed) + (index_ * panels_of(args_) + panel) * units() * kPanelUnitBytes;
  }

  const u8* input(s64 row) const {
    return reinterpret_cast<const u8*>(args_.a) + matrix_offset(args_, args_.a_stride, index_) +
           row * args_.a_stride.row;
  }

  /// The stack has room for rows as long as the tuned ones.
  bool uses_workspace() const { return !kInPlace && (!kOnStack || 4 * run_steps() > kStackRowBytes); }

  void describe(s64 first, s64 count, Row* rows, u8* stack) const {
    const s64 a_stride = args_.a_stride.row, out_stride = args_.out_stride.row;
    const s64 earlier_rows = index_ * args_.m, stride = row_bytes();
    const s64 out = matrix_offset(args_, args_.out_stride, index_);
    const auto* const a = reinterpret_cast<const AType*>(input(0));
    const u8* packed = packed_row(first);
    for (s64 i = 0, row = first; i < count; ++i, ++row, packed += stride) {
      const Place place{out + row * out_stride, earlier_rows + row, 0, true};
      if (!uses_workspace()) {
        take_row(rows[i], a + row * a_stride, depth(), stack + i * kStackRowBytes, place);
      } else {
        rows[i].set(packed, place, kNeedsRowSums ? load<u32>(packed + stride - 4) : 0);
      }
    }
  }

  void pack_rows(s64 first, s64 end) const {
    const s64 a_stride = args_.a_stride.row, length = depth(), stride = row_bytes();
    const auto* const a = reinterpret_cast<const AType*>(input(0));
    u8* packed = packed_row(first);
    for (s64 row = first; row < end; ++row, packed += stride) {
      PackedA* __restrict const to = reinterpret_cast<PackedA*>(packed);
      u32 sum = kATransposed ? 0 : pack_run(a + row * a_stride, length, to);
      for (s64 k = 0; kATransposed && k < length; ++k) sum += to[k] = shifted(a[k * a_stride + row]);
      if (kNeedsRowSums) __builtin_memcpy(packed + stride - 4, &sum, sizeof sum);
    }
  }

  void pack_panel(s64 index) const {
    const Strides w_stride = RunTime<>(args_).w_stride;
    const s64 stride = w_stride.row;
    const WType* const from =
        args_.w + matrix_offset(args_, w_stride, index_) + index * kTileN * (kWeightsKN ? 1 : stride);
    const s64 columns = min(kTileN, columns_of(args_) - index * kTileN);
    const s64 whole_steps = kConstantWeights ? 0 : depth() / kGroup;
    if (!kConstantWeights)
      pack_whole_steps(from, stride, columns, whole_steps, reinterpret_cast<PackedW*>(panel(index)));
    pack_steps(panel(index), whole_steps, run_steps(), [=, length = depth()](s64 column, s64 k) {
      return column < columns && k < length ? from[kWeightsKN ? k * stride + column : column * stride + k] + kWShift
                                            : 0;
    });
    sum_columns(panel(index), run_steps());
  }

 private:
  s64 units() const { return kRunTimeSizes ? (depth() + kUnitDepth - 1) / kUnitDepth : 1; }
  s64 row_bytes() const { return units() * kRowUnitBytes; }

  u8* packed_row(s64 row) const {
    const s64 padded_rows = (rows() + kTileM - 1) / kTileM * kTileM;
    return static_cast<u8*>(args_.workspace) + (index_ * padded_rows + row) * row_bytes();
  }

  /// The quick way, for weights that are packed in each inference. It leaves columns past the last as they are.
  static void pack_whole_steps(const WType* __restrict from, s64 stride, s64 columns, s64 steps,
                               PackedW* __restrict to) {
    for (s64 step = 0; step < steps; ++step, to += kTileN * kGroup) {
      if constexpr (kWeightsKN) {
        const WType* const lines = from + step * kGroup * stride;
        s64 column = 0;
#pragma GCC unroll 1
        for (; column + kLanes <= columns; column += kLanes)
          interleave_lines(lines + column, stride, to + column * kGroup);
#pragma GCC unroll 1
        for (; column < columns; ++column) {
          for (int i = 0; i < kGroup; ++i) to[column * kGroup + i] = lines[i * stride + column] + kWShift;
          asm("");  // not worth vectorizing
        }
      } else {
        using Group = typename VectorOf<s8, kGroup>::Type;
#pragma GCC unroll 4
        for (s64 column = 0; column < columns; ++column) {
          const Group group = load<Group>(from + column * stride + step * kGroup) ^ s8 { kWShift };
          const auto packed = __builtin_convertvector(group, typename VectorOf<PackedW, kGroup>::Type);
          __builtin_memcpy(to + column * kGroup, &packed, sizeof packed);
        }
      }
    }
  }

  const Arguments& args_;
  s64 index_;
};

extern "C" void qtune_pack(const Arguments* args, s64 begin, s64 end) {
  for (s64 item = begin; item < end; ++item) Matmul(*args, item / panels_of(*args)).pack_panel(item % panels_of(*args));
}

extern "C" void qtune_pack_rows(const Arguments* args, s64 begin, s64 end) {
  if (!Matmul(*args, 0).uses_workspace()) return;
  const s64 items_per_product = (args->m + kPackRows - 1) / kPackRows;
  for (s64 item = begin; item < end; ++item) {
    const Matmul product(*args, item / items_per_product);
    const s64 first = item % items_per_product * kPackRows;
    product.pack_rows(first, min(first + kPackRows, args->m));
  }
}

extern "C" void qtune_matmul(const Arguments* args, s64 begin, s64 end) { gemm<Matmul>(*args, begin, end); }

}  // namespace qtune
