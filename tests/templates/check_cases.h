#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <span>

#include "tasks/key.h"
#include "tasks/operators/product.h"
#include "templates/registry.h"
#include "tuner/measure/selftest.h"

namespace qtune {

/// What is easiest to get wrong in a product: padding, and with 8 bits padding that is not 0.
inline bool has_border(const SelftestCase& each) {
  if (!is_product(each.workload)) return true;
  const Product product = product_of(each.workload);
  const auto* const conv = std::get_if<Convolution>(&product.shape);
  return (product.a == Type::f32 || product.a_zero == ZeroPoint::tensor) &&
         (conv == nullptr || conv->x.pad_before + conv->y.pad_before > 0);
}

/// A sample for each template, which must hold a border.
inline std::vector<SelftestCase> sample_with_borders(const Device& device, int count, std::uint64_t seed) {
  std::vector<SelftestCase> cases = sample_cases(built_in_registry(), device, count, seed);
  for (const Template& subject : built_in_registry().templates()) {
    if (subject.target != device.target || (subject.name.ends_with("_amx") && device.isa != Isa::amx)) continue;
    if (subject.name.ends_with("_winograd") && (device.isa != Isa::avx2 || subject.op == &batch_matmul_operator()))
      continue;
    if (subject.name.ends_with("_pairs") && device.isa != Isa::avx2 && device.isa != Isa::avx512) continue;
    EXPECT_TRUE(std::ranges::any_of(cases, [&](const SelftestCase& each) {
      return each.schedule.template_name == subject.name && has_border(each);
    })) << subject.name;
  }
  return cases;
}

/// Each template's default for each key.
inline std::vector<SelftestCase> default_cases(const Device& device, std::span<const char* const> keys) {
  std::vector<SelftestCase> cases;
  for (const char* key : keys) {
    const Workload workload = parse_key(key);
    for (const Template* subject : built_in_registry().templates_for(workload, device)) {
      cases.push_back({workload, {subject->name, subject->default_config(workload, device)}, cases.size()});
    }
  }
  return cases;
}

/// Geometry that a small sample is unlikely to draw.
inline constexpr std::array kRareGeometry{
    // A first layer, and a depthwise filter whose taps lie further apart than a tile is wide.
    "conv2d:size=19x23,channels=3,filters=16,kernel=7x7,stride=2,pad=3,a=u8,a_zero=tensor,out=u8",
    "conv2d:size=30x30,channels=24,filters=24,kernel=3x3,dilation=12,pad=12,groups=24,a_zero=tensor,out=s8",
    // Rows that a CPU reads in place, and rows that it packs on its stack.
    "dense:m=23,n=40,k=80,a=u8,w_zero=channel,out=s8,epilogue=clamp",
    "conv2d:batch=2,size=9x7,channels=72,filters=40,kernel=1x1,stride=2,groups=2,a=u8,a_zero=tensor,w=u8,out=u8",
    "conv2d:batch=2,size=31x29,channels=83,filters=24,kernel=1x1,a_zero=tensor,w_zero=tensor,out=s8",
    // Bands that AMX must gather: across lines, across images, short, and with K in several pieces.
    "conv2d:batch=3,size=5x17,channels=136,filters=40,kernel=3x3,pad=1,a_zero=tensor,w_zero=channel,out=s8",
    "conv2d:batch=3,size=3x7,channels=1088,filters=33,kernel=1x1,a_zero=tensor,w=u8,out=f32",
    // The longest filter whose sums are exact as floats, and the first that is not a depthwise template's.
    "conv2d:size=3x130,channels=8,filters=8,kernel=2x128,groups=8,a=u8,w=u8,w_zero=channel",
    "conv2d:size=1x260,channels=2,filters=2,kernel=1x257,groups=2,a=u8,w=u8,w_zero=channel",
    // An epilogue that is not linear, in each order.
    "dense:m=7,n=40,k=128,a=u8,a_zero=tensor,out=s8,epilogue=bias_f32+gelu+residual_u8+clamp",
    "conv2d:size=5x6,channels=16,filters=16,kernel=3x3,groups=16,out=f32,epilogue=residual_f32+gelu",
    // A scale for each row, which batch_matmul counts through all of its matrices.
    "dense:m=6,n=33,k=144,a=u8,a_zero=tensor,out=f32,epilogue=bias_i32+row_scale+bias_f32",
    "batch_matmul:batch=2,heads=3,m=19,n=20,k=64,a_broadcast=heads,out=u8,epilogue=row_scale",
    // Narrow pairs of weights: half a step at the end of K or of each run, and groups that share a slab.
    "dense:m=11,n=35,k=70,a=u8,a_zero=tensor,w_layout=nk,w_pairs=narrow",
    "conv2d:size=7x9,channels=18,filters=12,kernel=3x3,dilation=2,pad=1,groups=3,a_zero=tensor,w_pairs=narrow",
    // Phases without taps, phases without outputs, and outputs that meet only padding.
    "conv2d_transpose:size=3x1,channels=16,filters=8,kernel=1x2,stride=3x5,a_zero=tensor,epilogue=bias_i32",
    "conv2d:size=1x1,channels=4,filters=4,kernel=1x1,stride=2,pad=3,layout=nchw4c,a_zero=tensor,w_zero=tensor",
};

inline void expect_exact(const Device& device, const std::vector<SelftestCase>& cases) {
  SelftestReport report;
  run_cases(built_in_registry(), device, cases, report, [](const SelftestCase&) {});
  for (const SelftestFailure& failure : report.failures) {
    ADD_FAILURE() << key_of(failure.test.workload) << " " << to_string(failure.test.schedule) << ": "
                  << failure.message;
  }
  EXPECT_EQ(report.passed, cases.size());
}

}  // namespace qtune
