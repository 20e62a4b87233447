// examples/make_model.cpp, run as a user runs it.
#include <reproc++/run.hpp>

#include "runtime/files.h"
#include "tests/graph/fixture.h"

namespace qtune {
namespace {

using testing::ElementsAre;
using Example = ModelTest;

int make_example_model(const std::filesystem::path& path) {
  reproc::options options;
  options.redirect.discard = true;
  return reproc::run(std::vector<std::string>{QTUNE_MAKE_EXAMPLE_MODEL, path}, options).first;
}

TEST_F(Example, HasSixTasksThatAgreeWithOnnxRuntime) {
  const std::filesystem::path path = folder() / "example.onnx";
  ASSERT_EQ(make_example_model(path), 0);
  const Extraction extraction = extract_tasks(path, {});
  EXPECT_THAT(counted_keys(extraction),
              ElementsAre("3 dense:m=128,n=768,k=768,out=s8,epilogue=bias_f32",
                          "1 batch_matmul:heads=12,m=128,n=128,k=64,w_layout=nk,out=f32",
                          "1 batch_matmul:heads=12,m=128,n=64,k=128,out=f32",
                          "1 dense:m=128,n=768,k=768,out=f32,epilogue=bias_f32+residual_f32",
                          "1 dense:m=128,n=3072,k=768,out=s8,epilogue=bias_f32+clamp",
                          "1 dense:m=128,n=768,k=3072,a_zero=tensor,out=f32,epilogue=bias_f32+residual_f32"));
  EXPECT_THAT(extraction.tasks.skipped(), testing::IsEmpty());
  EXPECT_THAT(extraction.notices, testing::IsEmpty());
  expect_agreement(path);
}

TEST_F(Example, IsTheSameEachTime) {
  ASSERT_EQ(make_example_model(folder() / "first.onnx"), 0);
  ASSERT_EQ(make_example_model(folder() / "second.onnx"), 0);
  EXPECT_TRUE(read_file(folder() / "first.onnx") == read_file(folder() / "second.onnx"));
}

TEST_F(Example, FailsWhereItCannotWrite) { EXPECT_EQ(make_example_model(folder() / "absent" / "example.onnx"), 1); }

}  // namespace
}  // namespace qtune
