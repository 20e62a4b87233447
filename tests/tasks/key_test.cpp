#include "tasks/key.h"

#include <gmock/gmock.h>

#include <stdexcept>

namespace qtune {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

// Histories are keyed by these strings: a change here orphans them.
TEST(Key, LeavesDefaultsOut) { EXPECT_EQ(key_of({.shape = Dense{1, 2, 3}}), "dense:m=1,n=2,k=3"); }

TEST(Key, SpellsEveryField) {
  const Workload workload{.shape = Dense{128, 768, 3072},
                          .a = Type::u8,
                          .w = Type::u8,
                          .out = Type::f16,
                          .a_zero = ZeroPoint::tensor,
                          .w_zero = ZeroPoint::channel,
                          .w_layout = WeightLayout::nk,
                          .constant_weights = false,
                          .epilogue = {true, true, Type::s8, true}};
  const std::string key =
      "dense:m=128,n=768,k=3072,a=u8,a_zero=tensor,w=u8,w_zero=channel,w_layout=nk,weights=variable,out=f16,"
      "epilogue=bias_i32+bias_f32+residual_s8+clamp";
  EXPECT_EQ(key_of(workload), key);
  EXPECT_EQ(parse_key(key), workload);
}

TEST(Key, ReadsFieldsInAnyOrderAndSpelledDefaults) {
  EXPECT_EQ(key_of(parse_key("dense:out=s8,k=3,a=s8,n=2,layout=rows,m=1")), "dense:m=1,n=2,k=3,out=s8");
}

TEST(Key, NamesWhatIsWrong) {
  for (const auto& [key, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "operator:fields"},
           {"pool:m=1", "use one of dense"},
           {"dense:m=1,n=2", "k is ''"},
           {"dense:m=1,n=2,k=3.5", "whole number"},
           {"dense:m=1,n=2,k=99999999999999999999", "whole number"},
           {"dense:m=0,n=2,k=3", "1 or more"},
           {"dense:m=1,m=1,n=2,k=3", "twice"},
           {"dense:m=1,n=2,k=3,tile=4", "'tile' is unknown"},
           {"dense:m=1,n=2,k=3,a=f32", "s8 or u8"},
           {"dense:m=1,n=2,k=3,a_zero=channel", "none or tensor"},
           {"dense:m=1,n=2,k=3,epilogue=clamp", "s32 output"},
           {"dense:m=1,n=2,k=3,out=f32,epilogue=clamp+bias_f32", "in the order"},
           {"dense:m=1,n=2,k=3,out=f32,epilogue=gelu", "'gelu'"},
           {"dense:m=9000000000000000000,n=2,k=3", "past the limit"},
       }) {
    EXPECT_THAT([&] { parse_key(key); }, ThrowsMessage<std::invalid_argument>(HasSubstr(cause))) << key;
  }
}

}  // namespace
}  // namespace qtune
