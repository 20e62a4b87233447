#include "tasks/key.h"

#include <gmock/gmock.h>

#include <stdexcept>

#include "tasks/operators/product.h"

namespace qtune {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

// Histories are keyed by these strings: a change here orphans them.
TEST(Key, LeavesDefaultsOut) { EXPECT_EQ(key_of(workload_of({.shape = Dense{1, 2, 3}})), "dense:m=1,n=2,k=3"); }

TEST(Key, SpellsEveryField) {
  const Workload workload =
      workload_of({.shape = Dense{128, 768, 3072},
                   .a = Type::u8,
                   .w = Type::u8,
                   .out = Type::f16,
                   .a_zero = ZeroPoint::tensor,
                   .w_zero = ZeroPoint::channel,
                   .w_layout = WeightLayout::nk,
                   .constant_weights = false,
                   .epilogue = {{&steps::kBiasI32, &steps::kBiasF32, &steps::kResidualS8, &steps::kClamp}}});
  const std::string key =
      "dense:m=128,n=768,k=3072,a=u8,a_zero=tensor,w=u8,w_zero=channel,w_layout=nk,weights=variable,out=f16,"
      "epilogue=bias_i32+bias_f32+residual_s8+clamp";
  EXPECT_EQ(key_of(workload), key);
  EXPECT_EQ(parse_key(key), workload);
}

TEST(Key, SpellsEveryFieldOfABatch) {
  const Workload workload =
      workload_of(usual_product(BatchMatmul{2, 12, 3, 4, 5, true, Broadcast::heads, Broadcast::both}));
  const std::string key = "batch_matmul:batch=2,heads=12,m=3,n=4,k=5,a_layout=km,a_broadcast=heads,w_broadcast=both";
  EXPECT_EQ(key_of(workload), key);
  EXPECT_EQ(parse_key(key), workload);
  EXPECT_EQ(macs(workload), 2 * 12 * 3 * 4 * 5);
}

TEST(Key, SpellsEveryFieldOfAConvolution) {
  const Workload workload =
      workload_of({Convolution{true, 2, 6, 9, 3, {10, 3, 4, 1, 1, 3, 2}, {20, 5, 2, 6, 2, 4, 1}}, Layout::nchw32c});
  const std::string key =
      "conv2d_transpose:batch=2,size=10x20,channels=6,filters=9,kernel=3x5,stride=4x2,dilation=1x6,pad=1x2x3x4,"
      "output_pad=2x1,groups=3,layout=nchw32c";
  EXPECT_EQ(key_of(workload), key);
  EXPECT_EQ(parse_key(key), workload);
  EXPECT_EQ(macs(workload), 2 * 6 * 10 * 20 * 3 * 3 * 5);
}

TEST(Key, TakesOneNumberForAll) {
  EXPECT_EQ(key_of(parse_key("conv2d:size=8,channels=1,filters=2,kernel=3,stride=1x1,pad=2x2x2x2,layout=nhwc")),
            "conv2d:size=8x8,channels=1,filters=2,kernel=3x3,pad=2");
}

TEST(Key, ReadsFieldsInAnyOrderAndSpelledDefaults) {
  EXPECT_EQ(key_of(parse_key("dense:out=s8,k=3,a=s8,n=2,layout=rows,m=1")), "dense:m=1,n=2,k=3,out=s8");
}

TEST(Key, OfAnyAwkwardWorkloadIsReadBack) {
  Random random(1);
  for (int index = 0; index < 400; ++index) {
    const Operator& op = *built_in_operators()[index % built_in_operators().size()];
    const Layout layout = op.name.starts_with("conv") ? random.among(kImageLayouts) : Layout::rows;
    const Workload workload = op.awkward(random, {layout, index / 4, false});
    EXPECT_EQ(parse_key(key_of(workload)), workload) << key_of(workload);
    if (!is_product(workload)) continue;
    EXPECT_EQ(workload_of(product_of(workload)), workload) << key_of(workload);
  }
}

TEST(Key, NamesWhatIsWrong) {
  for (const auto& [key, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "operator:fields"},
           {"sort:m=1", "use one of dense"},
           {"dense:m=1,n=2", "k is ''"},
           {"dense:m=1,n=2,k=3.5", "whole number"},
           {"dense:m=1,n=2,k=99999999999999999999", "whole number"},
           {"dense:m=0,n=2,k=3", "1 or more"},
           {"dense:m=1,m=1,n=2,k=3", "twice"},
           {"dense:m=1,n=2,k=3,tile=4", "'tile' is unknown"},
           {"dense:m=1,n=2,k=3,a=f32", "s8 or u8"},
           {"dense:m=1,n=2,k=3,a_zero=channel", "none or tensor"},
           {"dense:m=1,n=2,k=3,epilogue=clamp", "s32 output"},
           {"dense:m=1,n=2,k=3,out=f32,epilogue=clamp+bias_f32", "bias_f32 after clamp"},
           {"dense:m=1,n=2,k=3,out=f32,epilogue=clamp+clamp", "give one of them"},
           {"dense:m=1,n=2,k=3,out=f32,epilogue=residual_s8+residual_f32", "give one of them"},
           {"dense:m=1,n=2,k=3,out=f32,epilogue=cube", "'cube'"},
           {"dense:m=9000000000000000000,n=2,k=3", "past the limit"},
           {"dense:m=1,n=2,k=3,layout=nhwc", "layout is rows"},
           {"dense:m=1x2,n=2,k=3", "whole number"},
           {"batch_matmul:heads=0,m=1,n=2,k=3", "1 or more"},
           {"batch_matmul:batch=9000000000000000000,heads=9,m=1,n=2,k=3", "past the limit"},
           {"batch_matmul:m=1,n=2,k=3,weights=constant", "variable"},
           {"batch_matmul:m=1,n=2,k=3,out=f32,epilogue=residual_f32", "no residual"},
           {"conv2d:size=8,channels=4,filters=4,kernel=3,out=f32,epilogue=row_scale", "only matmuls"},
           {"conv2d:size=8,channels=4,filters=4", "kernel is ''"},
           {"conv2d:size=8,channels=4,filters=4,kernel=3,pad=1x1", "or 4 joined by x"},
           {"conv2d:size=8,channels=4,filters=4,kernel=3,pad=-1", "0 or more"},
           {"conv2d:size=8,channels=4,filters=4,kernel=3,stride=0", "1 or more"},
           {"conv2d:size=8,channels=4,filters=4,kernel=3,groups=3", "must divide"},
           {"conv2d:size=8,channels=4,filters=4,kernel=9,stride=2", "larger than the padded input"},
           {"conv2d:size=8,channels=4,filters=4,kernel=3,output_pad=1", "only conv2d_transpose"},
           {"conv2d:size=8,channels=4,filters=4,kernel=3,layout=rows", "nhwc, nchw"},
           {"conv2d:size=8,channels=4,filters=4,kernel=3,dilation=99999", "65536 or less"},
           {"conv2d:size=9000000000000000000,channels=4,filters=4,kernel=3", "past the limit"},
           {"conv2d:size=9000,channels=1,filters=1,kernel=1,layout=nchw32c", "past the limit"},
           {"conv2d_transpose:size=2,channels=4,filters=4,kernel=2,pad=2", "leaves no output"},
       }) {
    EXPECT_THAT([&] { parse_key(key); }, ThrowsMessage<std::invalid_argument>(HasSubstr(cause))) << key;
  }
}

}  // namespace
}  // namespace qtune
