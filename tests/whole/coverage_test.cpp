// Each family of operators against ONNX Runtime, and the calls that their mixtures take.
#include <gmock/gmock.h>

#include "base/format.h"
#include "tests/whole/fixture.h"

namespace qtune::test {
namespace {

using testing::ElementsAre;

/// One output for each operator, as in "y_Abs = Abs(x)". An operator may have attributes.
std::string each_of(std::initializer_list<std::string_view> operators, std::string_view inputs) {
  static int count = 0;
  std::string nodes;
  for (const std::string_view op : operators) {
    std::string name(op.substr(0, op.find('<')));
    std::erase(name, '.');
    nodes += text::format(" y_{}_{} = {}({}) ", name, ++count, op, inputs);
  }
  return nodes;
}

TEST(Coverage, Arithmetic) {
  expect_agreement(
      {"float[2, 3, 5] x, float[3, 1] z", "float three = {3}, float odd = {-1.3}, int64 two = {2}",
       each_of({"Add", "Sub", "Mul", "Div", "Min", "Max", "Sum", "Mean"}, "x, z") +
           each_of({"Neg", "Abs", "Exp", "Erf", "Sin", "Cos", "Floor", "Ceil", "Round", "Sign", "Reciprocal"}, "x") +
           "size = Abs(x)" + each_of({"Sqrt", "Log"}, "size") +
           R"(small = Mul(x, half)  y_tan = Tan(small)  y_cube = Pow(x, three)  y_square = Pow(x, two)
              y_root = Pow(size, half)  y_odd = Pow(size, odd)  y_power = Pow(size, z)  y_three = Max(x, z, half)
              y_clip = Clip(x, odd, half)  y_top = Clip(x, "", half)  y_upper = Trilu(x, two)
              y_lower = Trilu<upper = 0>(x))"});
}

TEST(Coverage, Integers) {
  for (const std::string type : {"int32", "int64"}) {
    expect_agreement({text::format("{0}[4, 5] i, {0}[5] j", type),
                      text::format("{0} two = {{2}}, {0}[5] divisors = {{-3, -2, 1, 2, 3}}", type),
                      "centred = Sub(i, two)  k = Mul(centred, j)" + each_of({"Neg", "Abs", "Sign"}, "k") +
                          each_of({"Add", "Div", "Mod", "Mod<fmod = 1>", "Min", "Max"}, "k, divisors") +
                          each_of({"ReduceSum", "ReduceMax", "ReduceMin"}, "k")});
  }
  expect_agreement({"int8[40] a, int8[40] b", "", each_of({"Add", "Mul", "Max"}, "a, b") + "y = Clip(a, s0, s5)"});
}

TEST(Coverage, ComparisonsCastsAndWhere) {
  expect_agreement({"float[4, 5] x, float[5] z, bool[4, 1] p, bool[5] q, int8[4, 5] bytes, int64[5] i",
                    "float hundred = {60}",
                    "a = Round(x)  b = Round(z)  large = Mul(x, hundred)" +
                        each_of({"Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"}, "a, b") +
                        each_of({"And", "Or", "Xor"}, "p, q") +
                        each_of({"Cast<to = 3>", "Cast<to = 6>", "Cast<to = 7>", "Cast<to = 10>"}, "large") +
                        each_of({"Cast<to = 1>", "Cast<to = 2>", "Cast<to = 7>", "Cast<to = 9>"}, "bytes") +
                        each_of({"Not", "Cast<to = 1>", "Cast<to = 7>"}, "p") +
                        R"(y_truth = Cast<to = 9>(a)  y_like = CastLike(i, x)  y_where = Where(p, x, z)
                           negative = Neg(i)  y_integers = Where(p, i, negative))"});
}

TEST(Coverage, HalfPrecision) {
  expect_agreement({"float16[3, 8] x, float[8, 4] w", "",
                    R"(h = Cast<to = 10>(w)  square = Mul(x, x)  y_soft = Softmax(square)  y_product = MatMul(x, h)
                       y_wide = Cast<to = 1>(x))"});
}

TEST(Coverage, SumsAndScalesOutsideTheRangeOfHalfPrecisionReachEachOther) {
  TextModel model({"uint8[3, 64] a, float16[1] first, float16[1] second", "uint8[64, 4] w",
                   R"(sums = MatMulInteger(a, w)  reals = Cast<to = 10>(sums)  scale = Mul(first, second)
                      y = Mul(reals, scale))"});
  for (const char* factor : {"first", "second"}) model.set(factor, 0, to_half(0.0004F));
  expect_agreement(model);
}

TEST(Coverage, Activations) {
  expect_agreement({"float[2, 3, 8] x", "float[3, 1] slope, float[8] bias",
                    each_of({"Relu", "LeakyRelu<alpha = 0.2>", "ThresholdedRelu", "Elu", "Selu", "Celu<alpha = 2.0>",
                             "Sigmoid", "Tanh", "Softplus", "Softsign", "Mish", "HardSigmoid", "HardSwish", "Gelu",
                             R"(Gelu<approximate = "tanh">)", "com.microsoft.QuickGelu"},
                            "x") +
                        each_of({"com.microsoft.BiasGelu", "com.microsoft.FastGelu"}, "x, bias") +
                        "y = PRelu(x, slope)"});
}

TEST(Coverage, Softmaxes) {
  const std::string nodes =
      each_of({"Softmax", "Softmax<axis = 0>", "Softmax<axis = 1>", "LogSoftmax", "LogSoftmax<axis = 1>"}, "x");
  for (const int opset : {11, 13}) expect_agreement({"float[2, 3, 7] x", "", nodes, opset});
}

TEST(Coverage, Reductions) {
  std::string nodes = each_of({"ArgMax<axis = 1>", "ArgMin<axis = -1, keepdims = 0>"}, "x") + "whole = Round(x)" +
                      each_of({"ArgMax<axis = 2>", "ArgMax<axis = 2, select_last_index = 1>"}, "whole") +
                      each_of({"CumSum", "CumSum<exclusive = 1>", "CumSum<reverse = 1>"}, "x, axis") +
                      "y_positions = CumSum(mask, axis)  size = Abs(x)  y_log = ReduceLogSum(size, last)";
  for (const char* inputs : {"x", "x, last", "x, outer"}) {
    nodes += each_of({"ReduceSum", "ReduceMean<keepdims = 0>", "ReduceMax", "ReduceMin", "ReduceL1", "ReduceL2",
                      "ReduceSumSquare", "ReduceLogSumExp"},
                     inputs);
  }
  expect_agreement(
      {"float[3, 4, 9] x, int64[2, 7] mask", "int64[1] last = {-1}, int64[2] outer = {0, 2}, int64 axis = {1}", nodes});
}

TEST(Coverage, Normalizations) {
  expect_agreement({"float[2, 4, 3, 8] x",
                    R"(float[8] gain, float[8] shift, float[3, 8] gains, float[4] a, float[4] b, float[4] mean,
                       float[4] variance = {0.5, 1, 2, 3})",
                    R"(y_layer = LayerNormalization(x, gain, shift)  y_two = LayerNormalization<axis = 2>(x, gains)
                       y_batch = BatchNormalization(x, a, b, mean, variance)  y_instance = InstanceNormalization(x, a, b)
                       y_group = GroupNormalization<num_groups = 2>(x, a, b)  y_l2 = LpNormalization<axis = 1>(x)
                       y_local = LRN<size = 3, alpha = 0.5>(x))"});
  expect_agreement({"float[3, 8] x", "float[8] gain", "y = RMSNormalization<epsilon = 0.1>(x, gain)", 23});
}

TEST(Coverage, Gathering) {
  expect_agreement(
      {"float[4, 5, 6] x, int64[2, 3] i, int32[4, 2, 6] j, int64[4, 2] k, float[2, 5, 6] rows",
       R"(int64 last = {-1}, int64[3] even = {4, 2, 0}, int64[4] uneven = {1, 1, -2, 0}, int8[4, 8] table,
                       int64[2, 1] targets = {3, -4}, int64 depth = {3}, float[2] values = {-1, 2})",
       each_of({"Gather", "Gather<axis = 2>", "GatherND"}, "x, i") +
           R"(backwards = Neg(i)  y_negative = Gather<axis = 1>(x, backwards)  y_last = Gather<axis = 1>(x, last)
                           y_even = Gather<axis = 2>(x, even)  y_uneven = Gather(x, uneven)
                           y_elements = GatherElements<axis = 1>(x, j)  y_batch = GatherND<batch_dims = 1>(x, k)
                           reals = DequantizeLinear(table, step, s5)  y_words = Gather(reals, i)
                           y_scattered = ScatterND(x, targets, rows)  y_hot = OneHot<axis = 1>(i, depth, values))"});
}

TEST(Coverage, Movement) {
  expect_agreement(
      {"float[2, 8, 4, 6] x, float[2, 1, 4, 6] z",
       R"(int64[2] starts = {-2, 1}, int64[2] ends = {-99, 9223372036854775807}, int64[2] axes = {3, 1},
          int64[2] steps = {-2, 3}, int64[2] parts = {3, 5}, int64[8] pads = {0, 0, 2, 1, 0, 1, 3, 0},
          int64[8] crops = {0, -1, 0, 2, 0, 0, -2, 0}, int64[5] wide = {3, 1, 5, 1, 1}, int64[4] repeats = {1, 2, 1, 3},
          int64[3] shape = {0, 6, -1})",
       each_of({"Transpose", "Transpose<perm = [0, 2, 3, 1]>", "Flatten<axis = 2>", "Identity", "Dropout",
                "DepthToSpace<blocksize = 2>", R"(DepthToSpace<blocksize = 2, mode = "CRD">)",
                "SpaceToDepth<blocksize = 2>"},
               "x") +
           each_of({"Pad", R"(Pad<mode = "reflect">)", R"(Pad<mode = "edge">)", R"(Pad<mode = "wrap">)"}, "x, pads") +
           R"(y_crop = Pad(x, crops, half)  y_slice = Slice(x, starts, ends, axes, steps)
              y_first, y_second = Split<axis = 1>(x, parts)  y_a, y_b, y_c = Split<axis = 1, num_outputs = 3>(x)
              y_joined = Concat<axis = 1>(z, x, z)  y_many = Concat<axis = -1>(z, z, z, z, z, z, z, z, z, z, z)
              y_wide = Expand(z, wide)  y_tiled = Tile(z, repeats)
              moved = Transpose<perm = [0, 2, 1, 3]>(x)  y_reshaped = Reshape(moved, shape))"});
}

TEST(Coverage, MoreAxesThanAMapHasLoops) {
  expect_agreement({"float[2, 2, 2, 2, 2, 2, 2, 2, 2, 3] x", "int64[1] axis = {4}",
                    "y_moved = Transpose(x)  y_sum = ReduceSum(y_moved, axis)  y_soft = Softmax(x)"});
}

TEST(Coverage, Resizing) {
  std::string nodes;
  for (const char* inputs : {R"(x, "", twice)", R"(x, "", "", sizes)"}) {
    nodes += each_of({"Resize", R"(Resize<coordinate_transformation_mode = "asymmetric", nearest_mode = "floor">)",
                      R"(Resize<mode = "linear">)", R"(Resize<mode = "cubic">)",
                      R"(Resize<mode = "linear", coordinate_transformation_mode = "align_corners">)"},
                     inputs);
  }
  expect_agreement({"float[1, 3, 5, 6] x", "float[4] twice = {1, 1, 2, 2}, int64[4] sizes = {1, 3, 8, 4}", nodes});
}

TEST(Coverage, Pooling) {
  const std::string pools = each_of(
      {"MaxPool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]>",
       "MaxPool<kernel_shape = [2, 3], strides = [2, 2], ceil_mode = 1>",
       "MaxPool<kernel_shape = [2, 2], dilations = [2, 3]>", "AveragePool<kernel_shape = [3, 2], pads = [1, 0, 2, 1]>",
       "AveragePool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1], count_include_pad = 1>",
       R"(AveragePool<kernel_shape = [2, 2], auto_pad = "SAME_LOWER">)", "GlobalAveragePool", "GlobalMaxPool"},
      "x");
  expect_agreement({"float[2, 3, 7, 8] x", "", pools});
  expect_agreement({"uint8[2, 3, 7, 8] q", "", "x = DequantizeLinear(q, step, u120)" + pools});
  expect_agreement({"float[2, 3, 9] x", "", each_of({"MaxPool<kernel_shape = [3]>", "GlobalAveragePool"}, "x")});
}

TEST(Coverage, FloatProducts) {
  expect_agreement({"float[2, 3, 4, 6] x, float[3, 6, 5] z, float[4, 6] m, float[6] v",
                    "float[6, 5] w, float[5, 6] w_nk, float[5] bias, float[5, 3, 3, 3] filters, float[3, 2, 2, 2] up",
                    R"(y_dense = MatMul(x, w)  y_batch = MatMul(x, z)  y_vector = MatMul(x, v)
                       y_gemm = Gemm<transB = 1, alpha = 0.5, beta = 2.0>(m, w_nk, bias)  y_gram = Gemm<transA = 1>(m, m)
                       y_conv = Conv<pads = [1, 1, 1, 1]>(x, filters, bias)  y_up = ConvTranspose<strides = [2, 2]>(x, up)
                       y_scores = Einsum<equation = "bhqd,hdk->bqhk">(x, z)  y_rows = Einsum<equation = "...d, d">(x, v)
                       y_sums = Einsum<equation = "ij->j">(m))"});
}

TEST(Coverage, Quantization) {
  expect_agreement({"float[4, 6] x, int8[4, 6] q, int32[6] wide",
                    "float[6] steps = {0.01, 0.02, 0.03, 0.04, 0.05, 0.06}, int8[6] zeros, float[4, 2] block_scale",
                    R"(y_s8 = QuantizeLinear(x, fine, s5)  y_u8 = QuantizeLinear(x, step)
                       y_axis = QuantizeLinear(x, steps, zeros)  y_back = DequantizeLinear(q, steps, zeros)
                       y_blocks = DequantizeLinear<block_size = 3>(q, block_scale)  y_wide = DequantizeLinear(wide, step)
                       y_dynamic, y_scale, y_zero = DynamicQuantizeLinear(x)
                       nothing = Sub(x, x)  y_flat, y_flat_scale, y_flat_zero = DynamicQuantizeLinear(nothing))"});
}

TEST(Coverage, OnnxRuntimesOperatorsOnIntegers) {
  expect_agreement(
      {"uint8[1, 4, 5, 6] a, uint8[1, 4, 5, 6] b, bool[6] p",
       "float large = {0.11}, float unit = {0.00390625}, uint8 u0 = {0}",
       each_of({"com.microsoft.QLinearAdd", "com.microsoft.QLinearMul"}, "a, step, u120, b, fine, u0, large, u120") +
           each_of({"com.microsoft.QLinearSigmoid", "com.microsoft.QLinearSoftmax<axis = -1, opset = 13>"},
                   "a, step, u120, unit, u0") +
           each_of({"com.microsoft.QLinearLeakyRelu<alpha = 0.1>", "com.microsoft.QLinearGlobalAveragePool",
                    "com.microsoft.QLinearGlobalAveragePool<channels_last = 1>",
                    "com.microsoft.QLinearAveragePool<kernel_shape = [2, 2]>"},
                   "a, step, u120, fine, u120") +
           R"(y_joined = com.microsoft.QLinearConcat<axis = 1>(step, u120, a, step, u120, b, fine, u0)
              y_where = com.microsoft.QLinearWhere(p, a, step, u120, b, fine, u0, step, u120))"});
}

TEST(Coverage, OnnxRuntimesTransformerOperators) {
  expect_agreement(
      {"int32[2, 5] ids, int32[2, 5] types, int32[2, 5] mask",
       R"(float[4, 32] words, float[9, 32] places, float[4, 32] kinds, float[32] gain, float[32] shift,
                       float[32, 96] w, float[96] bias)",
       R"(x, lengths = com.microsoft.EmbedLayerNormalization(ids, types, words, places, kinds, gain, shift, mask)
                       y_lengths = com.microsoft.Attention<num_heads = 2>(x, w, bias, lengths)
                       y_causal = com.microsoft.Attention<num_heads = 2, unidirectional = 1>(x, w, bias, mask)
                       y_heads = com.microsoft.MultiHeadAttention<num_heads = 2>(x, y_causal, y_lengths, bias, mask)
                       y_skip = com.microsoft.SkipLayerNormalization(y_heads, x, gain, shift, gain)
                       y_rms = com.microsoft.SkipSimplifiedLayerNormalization(y_heads, x, gain))"});
  expect_agreement({"uint8[2, 5, 32] x, int32[2, 5] mask, float[2, 2, 2, 3, 16] past",
                    "uint8[32, 96] w, float w_scale, float[96] bias",
                    R"(y = com.microsoft.QAttention<num_heads = 2>(x, w, bias, step, w_scale, mask, u120, u120)
                       y_next, y_present = com.microsoft.QAttention<num_heads = 2, unidirectional = 1>(
                           x, w, bias, step, w_scale, "", u120, u120, past))"});
  expect_agreement(
      {"int32[2, 5] ids", "uint8[4, 32] words, uint8[9, 32] places, uint8[32] gain, uint8[32] shift",
       R"(y, y_lengths = com.microsoft.QEmbedLayerNormalization(ids, "", words, places, "", gain, shift, "",
                           step, fine, "", fine, fine, u120, u120, "", u120, u120))"});
}

TEST(Coverage, OnnxsOwnAttention) {
  expect_agreement(
      {R"(float[2, 4, 3, 8] q, float[2, 2, 5, 8] k, float[2, 2, 5, 8] v, float[3, 5] bias, float[2, 3, 16] x,
                       float[2, 2, 4, 8] past)",
       "bool[3, 5] shown = {1, 0, 1, 1, 0, 1, 1, 1, 1, 0, 0, 0, 0, 1, 1}",
       R"(y_bias = Attention(q, k, v, bias)  y_capped = Attention<softcap = 2.0>(q, k, v)
                       y_shown = Attention<scale = 0.1>(q, k, v, shown)
                       y_causal, y_keys, y_values = Attention<is_causal = 1, q_num_heads = 2, kv_num_heads = 2>(
                           x, x, x, "", past, past))",
       23});
}

TEST(Coverage, WhatDependsOnSizesAloneCostsNoCall) {
  EXPECT_THAT(checked_calls({"float[3, 5] x", "int64 first = {0}, int64 second = {1}",
                             R"(shape = Shape(x)  count = Gather(shape, second)  places = Range(first, count, second)
                                reals = Cast<to = 1>(places)  angles = Atan(reals)  y = Add(x, angles))"}),
              ElementsAre("map"));
}

TEST(Coverage, SizesThatAQuantizerHasRoundedAreStillConstant) {
  EXPECT_THAT(checked_calls({"float[3, 4] x", "",
                             R"(shape = Shape(x)  reals = Cast<to = 1>(shape)  q = QuantizeLinear(reals, step)
                                near = DequantizeLinear(q, step)  whole = Round(near)  sizes = Cast<to = 7>(whole)
                                y = Expand(x, sizes))"}),
              ElementsAre("map"));
}

TEST(Coverage, AnIfOnSizesIsItsBranch) {
  EXPECT_THAT(checked_calls({"float[3, 1] x", "int64[1] last = {1}",
                             R"(shape = Shape(x)  count = Gather(shape, last)  is_one = Equal(count, last)
                                flat = If(is_one) <then_branch = one_axis () => (a) { e = Exp(x)  a = Squeeze(e, last) },
                                                   else_branch = both () => (b) { b = Identity(x) }>
                                size = Shape(flat)  ones = Expand(one, size)  y = Add(flat, ones))"}),
              ElementsAre("map"));
}

TEST(Coverage, AnEmptyPastIsAnInputThatNothingReads) {
  EXPECT_THAT(checked_calls({"float[2, 0, 4] past, float[2, 3, 4] x", "",
                             "scaled = Mul(past, half)  y = Concat<axis = 1>(scaled, x)"}),
              ElementsAre("map"));
}

TEST(Coverage, ALongChainIsCutIntoMapsThatKeepTheLimits) {
  ModelText text{"float[3, 4] x0", "float[4] last"};
  for (int i = 0; i < 300; ++i) {
    text.constants += text::format(", float[4] c{}", i);
    text.nodes += text::format(" a{0} = Add(x{0}, c{0})  x{1} = Tanh(a{0})", i, i + 1);
  }
  text.nodes += " y = Add(x300, last)";
  EXPECT_LE(checked_calls(text).size(), 30);
}

TEST(Calls, ViewsThatStridesDescribeAreFree) {
  EXPECT_THAT(checked_calls({"float[2, 5, 24] x", "int64[4] heads = {2, 5, 3, 4}, int64[3] merged = {2, 5, 12}",
                             R"(first, second = Split<axis = 2, num_outputs = 2>(x)
                                q0 = Reshape(first, heads)  q = Transpose<perm = [0, 2, 1, 3]>(q0)
                                k0 = Reshape(second, heads)  k = Transpose<perm = [0, 2, 3, 1]>(k0)
                                s = MatMul(q, k)  c = MatMul(s, q)  back = Transpose<perm = [0, 2, 1, 3]>(c)
                                y = Reshape(back, merged))"}),
              ElementsAre("batch_matmul", "batch_matmul"));
}

TEST(Calls, ImagesKeepOneLayout) {
  // The first map gives the input its channels last, and the other is the Resize with the Concat.
  EXPECT_THAT(checked_calls({"float[1, 3, 8, 8] x",
                             R"(float[4, 3, 3, 3] w1, float[4, 4, 1, 1] w2, float[5, 8, 3, 3] w3, float[4, 1, 1] slope,
                                float[4] twice = {1, 1, 2, 2})",
                             R"(c1 = Conv<pads = [1, 1, 1, 1]>(x, w1)  a1 = PRelu(c1, slope)
                                small = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(a1)  c2 = Conv(small, w2)
                                large = Resize(c2, "", twice)  both = Concat<axis = 1>(a1, large)  c3 = Conv(both, w3)
                                mean = GlobalAveragePool(c3)  y = Flatten(mean))"}),
              ElementsAre("map", "conv2d", "pool", "conv2d", "map", "conv2d", "pool"));
}

TEST(Calls, AChannelShuffleKeepsTheLayout) {
  const ModelText model(
      {"float[1, 1, 4, 4] x",
       R"(float[6, 1, 1, 1] w1, float[1, 6, 1, 1] w2, int64[5] groups = {1, 2, 3, 4, 4},
                            int64[4] image = {1, 6, 4, 4})",
       R"(c = Conv(x, w1)  apart = Reshape(c, groups)  mixed = Transpose<perm = [0, 2, 1, 3, 4]>(apart)
                            shuffled = Reshape(mixed, image)  r = Relu(shuffled)  mean = GlobalAveragePool(r)
                            y_mean = Flatten(mean)  y = Conv(r, w2))"});
  EXPECT_THAT(checked_calls(model), ElementsAre("conv2d", "map", "pool", "conv2d"));
}

TEST(Calls, DynamicQuantizationFindsBothEndsOfItsRangeInOnePass) {
  for (const std::string shape : {"[40, 32]", "[3, 20, 4]"}) {
    EXPECT_THAT(checked_calls({"float" + shape + " x", "", "y, y_scale, y_zero = DynamicQuantizeLinear(x)"}),
                ElementsAre("map", "map", "map"));
  }
}

TEST(Calls, ANormalizationWithItsSumAndItsQuantizationIsOneMap) {
  for (const std::string normalization :
       {"n = LayerNormalization(sum, gain, shift)", "n = RMSNormalization(sum, gain)",
        R"(mean = ReduceMean(sum, last)  centred = Sub(sum, mean)  square = Pow(centred, two)
           variance = ReduceMean(square, last)  safe = Add(variance, fine)  deviation = Sqrt(safe)
           normal = Div(centred, deviation)  scaled = Mul(normal, gain)  n = Add(scaled, shift))",
        R"(square = Mul(sum, sum)  power = ReduceMean(square, last)  safe = Add(power, fine)  size = Sqrt(safe)
           factor = Reciprocal(size)  normal = Mul(sum, factor)  n = Mul(gain, normal))"}) {
    EXPECT_THAT(checked_calls({"float[2, 5, 24] x, float[2, 5, 24] z",
                               "float[24] gain, float[24] shift, int64[1] last = {-1}, float two = {2}",
                               "sum = Add(x, z) " + normalization + " y = QuantizeLinear(n, fine, s5)", 23}),
                ElementsAre("map"))
        << normalization;
  }
}

TEST(Calls, ANormalizationThatIsPooledAcrossItsRowsStaysOneMap) {
  EXPECT_THAT(checked_calls({"float[2, 5, 24] x", "float[24] gain, int64[1] tokens = {1}",
                             "n = LayerNormalization(x, gain)  y = ReduceMean(n, tokens)"}),
              ElementsAre("map", "map"));
}

TEST(Calls, ALongResidualStreamOfIntegersIsNotCut) {
  ModelText text{"float[2, 8] x0", "float[8] gain, int8[8, 8] w", "weights = DequantizeLinear(w, fine)"};
  constexpr int kLayers = 20;
  for (int i = 0; i < kLayers; ++i) {
    text.nodes += text::format(R"( n{0} = LayerNormalization(x{0}, gain)  q{0} = QuantizeLinear(n{0}, fine, s5)
                                   d{0} = DequantizeLinear(q{0}, fine, s5)  p{0} = MatMul(d{0}, weights)
                                   r{0} = QuantizeLinear(p{0}, step, s0)  e{0} = DequantizeLinear(r{0}, step, s0)
                                   t{0} = Tanh(e{0})  x{1} = Max(t{0}, d{0}))",
                               i, i + 1);
  }
  text.nodes += text::format(" y = LayerNormalization(x{}, gain)", kLayers);
  EXPECT_EQ(TextModel(text).lower().recipe.calls.size(), 2 * kLayers + 1);
}

TEST(Calls, AQuantizedBiasJoinsItsProduct) {
  EXPECT_THAT(
      checked_calls({"int8[5, 32] a", "int8[32, 6] w, int8[6] bias",
                     R"(x = DequantizeLinear(a, step)  weights = DequantizeLinear(w, fine)  p = MatMul(x, weights)
                                q = QuantizeLinear(p, half, s5)  d = DequantizeLinear(q, half, s5)
                                shift = DequantizeLinear(bias, step)  y = Add(d, shift))"}),
      ElementsAre("dense"));
}

TEST(Calls, AResizeBetweenEqualQuantizationsMovesTheIntegers) {
  const TextModel model({"int8[1, 2, 3, 3] q", "float[4] twice = {1, 1, 2, 2}",
                         R"(x = DequantizeLinear(q, step, s5)  large = Resize(x, "", twice)
                            y = QuantizeLinear(large, step, s5))"});
  expect_agreement(model);
  EXPECT_THAT(model.lower().recipe.calls.at(0).workload.formula, testing::Not(testing::HasSubstr("real")));
}

TEST(Calls, AreNamedAfterTheirPrincipalNodes) {
  const TextModel model(
      {"int8[3, 4] q", "float[4] gain", "x = DequantizeLinear(q, step)  r = Relu(x)  y = LayerNormalization(r, gain)"});
  EXPECT_THAT(model.lower().recipe.calls.at(0).nodes,
              ElementsAre("LayerNormalization:y", "DequantizeLinear:x", "Relu:r"));
}

TEST(Calls, AStaticTransformerLayerTakesSeven) {
  const std::vector<std::string> one = checked_calls(static_transformer(1));
  const std::vector<std::string> two = checked_calls(static_transformer(2));
  ASSERT_EQ(two.size(), one.size() + 7);
  EXPECT_THAT(std::vector(two.end() - 7, two.end()),
              ElementsAre("dense", "attention", "dense", "map", "dense", "dense", "map"));
  EXPECT_EQ(one.size(), 7 + 2);  // the embeddings, and the mask
}

}  // namespace
}  // namespace qtune::test
