// --dim, --input, inference and the probe.
#include "base/format.h"
#include "tests/graph/fixture.h"

namespace qtune {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;

class Shapes : public ModelTest {
 protected:
  std::filesystem::path with_input(const std::string& inputs) const {
    return write({.inputs = inputs, .nodes = "[layer] y = MatMulInteger(a, w)"});
  }

  std::filesystem::path sequences() const { return with_input("int8[batch, sequence, 32] a"); }
};

// ONNX's inference cannot see through Abs, as it cannot through the Where in an exported BERT.
const std::string kHiddenShape = R"(
  target = Abs(negated)
  rows = Reshape(a, target)
  y = MatMulInteger(rows, w))";
const std::string kNegated = "int64[3] negated = {-2, 0, -32}";

TEST_F(Shapes, AnUnboundFirstDimensionIsOneWithANotice) {
  const Extraction named = extract_tasks(sequences(), {.dims = {{"sequence", {7}}}});
  EXPECT_THAT(counted_keys(named), ElementsAre("1 dense:m=7,n=6,k=32"));
  EXPECT_THAT(named.notices, ElementsAre("taking the dimension 'batch' as 1; --dim batch=N sets it"));
  EXPECT_THAT(extract_tasks(with_input("int8[-1, 32] a"), {}).notices,
              ElementsAre("taking the first dimension of input 'a' as 1; --input sets it"));
}

TEST_F(Shapes, AnyOtherUnboundDimensionShowsTheFlagToAdd) {
  EXPECT_EQ(refusal(sequences()), "input 'a' has the unbound dimension 'sequence'; add --dim sequence=128");
  EXPECT_EQ(refusal(with_input("int8[batch, ?, 32] a")),
            "input 'a' has an unbound dimension without a name, in [batch, ?, 32]; add --input a=1x128x32");
  EXPECT_EQ(refusal(with_input("int8[] a")), "input 'a' declares no shape; add --input a=1x128, with its real shape");
}

TEST_F(Shapes, SeveralValuesGiveTheUnionAndCountANodeOnce) {
  const Extraction extraction = extract_tasks(sequences(), {.dims = {{"batch", {1, 2}}, {"sequence", {4, 8}}}});
  EXPECT_THAT(counted_keys(extraction),
              ElementsAre("1 dense:m=4,n=6,k=32", "1 dense:m=8,n=6,k=32", "1 dense:m=16,n=6,k=32"));
  EXPECT_THAT(extraction.tasks.tasks().at(1).nodes, ElementsAre("layer"));
  EXPECT_THAT(extraction.notices, IsEmpty());
}

TEST_F(Shapes, ANodeIsSkippedOnceForAllValues) {
  const auto path =
      write({.inputs = "int8[rows, 32] a", .nodes = "y = MatMulInteger(a, w) z = MatMulInteger(a, w_nk)"});
  EXPECT_EQ(extract_tasks(path, {.dims = {{"rows", {4, 8}}}}).tasks.skipped().size(), 1);
}

TEST_F(Shapes, InputSettlesTheDimensionsThatOthersShare) {
  const auto path = with_input("int8[batch, sequence, 32] a, int64[batch, sequence] mask");
  EXPECT_THAT(counted_keys(extract_tasks(path, {.inputs = {{"mask", {3, 5}}}})), ElementsAre("1 dense:m=15,n=6,k=32"));
}

TEST_F(Shapes, InputGivesAShapeWhereTheModelHasNone) {
  EXPECT_THAT(counted_keys(extract_tasks(with_input("int8[] a"), {.inputs = {{"a", {3, 32}}}})),
              ElementsAre("1 dense:m=3,n=6,k=32"));
}

TEST_F(Shapes, FlagsThatNameNothing) {
  EXPECT_EQ(
      refusal(sequences(), {.dims = {{"tokens", {8}}}}),
      "--dim tokens names no dimension of the model's inputs, which have 'batch', 'sequence'; correct or remove it");
  EXPECT_EQ(refusal(sequences(), {.inputs = {{"two\nlines", {8}}}}),
            "--input two lines names no input of the model, which has 'a'; correct or remove it");
}

TEST_F(Shapes, FlagsThatContradict) {
  EXPECT_EQ(refusal(sequences(), {.inputs = {{"a", {1, 8, 31}}}}),
            "--input a=1x8x31 contradicts the model, which declares [batch, sequence, 32]; try --input a=1x128x32");
  EXPECT_THAT(refusal(sequences(), {.inputs = {{"a", {8, 32}}}}), HasSubstr("contradicts the model"));
  EXPECT_EQ(refusal(sequences(), {.dims = {{"sequence", {9}}}, .inputs = {{"a", {1, 8, 32}}}}),
            "--input a=1x8x32 contradicts --dim sequence, which is its axis 1; remove one of them");
}

TEST_F(Shapes, NegativeSizes) {
  EXPECT_EQ(refusal(sequences(), {.dims = {{"sequence", {8, -1}}}}),
            "--dim sequence needs sizes that are not negative; write --dim sequence=128");
  EXPECT_EQ(refusal(sequences(), {.inputs = {{"a", {-1, 8, 32}}}}),
            "--input a=-1x8x32 has a negative extent; give the real size");
}

TEST_F(Shapes, Limits) {
  const std::int64_t huge = std::int64_t{1} << 40;
  EXPECT_EQ(refusal(sequences(), {.dims = {{"batch", {huge}}, {"sequence", {huge}}}}),
            "input 'a' is 1099511627776x1099511627776x32, past the limit of 2147483647 elements; use a smaller shape");
  const std::vector<std::int64_t> many(17, 1);
  EXPECT_EQ(refusal(sequences(), {.dims = {{"batch", many}, {"sequence", many}}}),
            "the values of --dim make more than 256 combinations; give fewer");
  EXPECT_EQ(
      refusal(write({.inputs = "int8[65536, 32] a, int8[32, 65536] b", .nodes = "[wide] y = MatMulInteger(a, b)"})),
      "node 'wide': the output has 65536 x 65536 elements, past the limit of 2147483647; use a smaller shape");
}

TEST_F(Shapes, ShapesDeclaredAtExportAreNotBelieved) {
  EXPECT_EQ(checked_key({.inputs = "int8[rows, 32] a",
                         .constants = "int8[1, 32] copy",
                         .nodes = "copy = Identity(a) y = MatMulInteger(copy, w)",
                         .outputs = "int32[1, 6] y"},
                        {.dims = {{"rows", {5}}}}),
            "dense:m=5,n=6,k=32");
}

TEST_F(Shapes, TheProbeFindsWhatInferenceCannot) {
  EXPECT_EQ(checked_key({.inputs = "int8[1, rows, 64] a", .constants = kNegated, .nodes = kHiddenShape},
                        {.dims = {{"rows", {5}}}}),
            "dense:m=10,n=6,k=32");
}

TEST_F(Shapes, TheProbeCopesWithATableOfOneRow) {
  const auto path = write({.inputs = "int64[1, 5] types",
                           .constants = kNegated + ", int8[1, 64] table",
                           .nodes = "a = Gather(table, types)" + kHiddenShape});
  EXPECT_THAT(counted_keys(extract_tasks(path, {})), ElementsAre("1 dense:m=10,n=6,k=32"));
}

TEST_F(Shapes, TheProbeRunsOnlyWhatItNeeds) {
  const auto path = write({.inputs = "int8[1, 5, 64] a",
                           .constants = kNegated,
                           .nodes = kHiddenShape + " z = custom.Op(y)",
                           .outputs = "z"});
  EXPECT_THAT(counted_keys(extract_tasks(path, {})), ElementsAre("1 dense:m=10,n=6,k=32"));
}

TEST_F(Shapes, InferenceGoesOnFromWhatTheProbeFindsBeforeTheFirstProduct) {
  // ONNX Runtime has no ConvInteger with a zero point for each filter, so it cannot have run the first.
  const auto path = write({.inputs = "int8[2, 32] a",
                           .constants = "int64[4] negated = {-1, -1, -8, -8}, int8[6, 1, 3, 3] first, int8[6] zeros, "
                                        "int8[2, 6, 1, 1] second",
                           .nodes = R"(
    target = Abs(negated)
    image = Reshape(a, target)
    sums = ConvInteger(image, first, s0, zeros)
    narrow = Cast<to = 3>(sums)
    y = ConvInteger(narrow, second))"});
  EXPECT_THAT(counted_keys(extract_tasks(path, {})),
              ElementsAre(HasSubstr("size=8x8,channels=1,"), HasSubstr("size=6x6,channels=6,")));
}

TEST_F(Shapes, ALongGraphRunsInStages) {
  std::string nodes = "t0 = Abs(a) early = Neg(a) ";
  for (int i = 1; i <= 2500; ++i) {
    nodes += text::format("t{} = Add(t{}, s5) ", i, i - 1);
    if (i == 1000) nodes += "list = SequenceConstruct(t1000, t999) ";
    if (i == 1100) nodes += "index = Constant<value_int = 1>() picked = SequenceAt(list, index) ";
  }
  nodes +=
      "sum = Add(t2500, early) all = Add(sum, picked) target = Abs(negated) rows = Reshape(all, target) "
      "y = MatMulInteger(rows, w)";
  EXPECT_EQ(checked_key({.inputs = "int8[1, 5, 64] a", .constants = kNegated, .nodes = nodes}), "dense:m=10,n=6,k=32");
}

TEST_F(Shapes, AResidualWithoutAShapeCostsOnlyItsFolding) {
  const auto path = write({.inputs = "int8[1, 5, 64] a", .constants = kNegated, .nodes = R"(
    target = Abs(negated)
    rows = Reshape(a, target)
    z = com.microsoft.MatMulIntegerToFloat(rows, w, a_step, w_scale)
    r = custom.Op(a)
    y = Add(z, r))"});
  EXPECT_THAT(counted_keys(extract_tasks(path, {})), ElementsAre("1 dense:m=10,n=6,k=32,out=f32"));
}

TEST_F(Shapes, AnUnknownOperatorHidesOnlyTheShapesAfterIt) {
  const std::string nodes = "b = custom.Op(a) y = MatMulInteger(b, w)";
  EXPECT_THAT(reason({.nodes = nodes}), AllOf(HasSubstr("its shapes are unknown"), HasSubstr("custom")));
  EXPECT_THAT(extract_tasks(folder() / "model.onnx", {}).notices, ElementsAre(HasSubstr("some shapes are unknown")));
  EXPECT_THAT(counted_keys(extract_tasks(write({.constants = "uint8[9, 32] b", .nodes = nodes}), {})),
              ElementsAre("1 dense:m=9,n=6,k=32,a=u8"));
}

TEST_F(Shapes, SizesThatTheModelCannotRun) {
  const auto path = write({.inputs = "int8[1, 5, width] a", .constants = kNegated, .nodes = kHiddenShape});
  EXPECT_THAT(refusal(path, {.dims = {{"width", {63}}}}),
              AllOf(HasSubstr("ONNX Runtime cannot run the model"), HasSubstr("Reshape"),
                    EndsWith("; check the sizes given by --dim and --input")));
}

}  // namespace
}  // namespace qtune
