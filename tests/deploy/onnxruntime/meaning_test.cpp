// Models whose meaning is easy to change, and ordinary ones that are easy to refuse.
#include <nlohmann/json.hpp>

#include "tests/deploy/onnxruntime/fixture.h"

namespace qtune::test {
namespace {

using nlohmann::json;
using testing::Not;

class Meaning : public Infer {
 protected:
  std::vector<double> output() const { return values_of(read_npz(at("out.npz")).at("y")); }

  std::string only_key(Words flags = {}) const {
    flags.insert(flags.begin(), {"extract", "model.onnx", "--json"});
    const Finished finished = tune(flags);
    EXPECT_EQ(finished.status, 0) << finished.err;
    const json tasks = json::parse(finished.out)["tasks"];
    EXPECT_EQ(tasks.size(), 1);
    return tasks[0]["key"];
  }

  void expect_saved_holds_at(const Sizes& sizes) const {
    expect_stock_outputs(run_saved(at("saved.onnx"), inputs(sizes)), inputs(sizes));
  }

  void write_whole(const std::string& text) const {
    write_text_model(text, at("model.onnx"));
    write_npz(at("in.npz"), inputs());
  }
};

TEST_F(Meaning, AGemmThatIsLeftToOnnxRuntimeKeepsItsAlpha) {
  write({"(int8[1, 4] x) => (y, side)",
         "uint8[1, 4] twos = {2, 2, 2, 2}, int8[4, 1] w = {4, 4, 4, 4}, int32[1] b = {80}, float half = {0.5}, "
         "float quarter = {0.25}, float eighth = {0.125}, float one = {1}, uint8 none = {0}, int8 nought = {0}",
         R"(a = DequantizeLinear(twos, half, none)  f = DequantizeLinear(w, quarter, nought)
            bias = DequantizeLinear(b, eighth)  g = Gemm<alpha = 2.0>(a, f, bias)  y = QuantizeLinear(g, one, none)
            side = MatMulInteger(x, w))"});
  infer({"--save", "saved.onnx"});
  EXPECT_THAT(output(), ElementsAre(2 * 4 + 10));
  EXPECT_THAT(values_of(run_saved(at("saved.onnx"), inputs()).at("y")), ElementsAre(18));
}

TEST_F(Meaning, AScaleForEachRowIsNotFoldedThoughThereIsOneRow) {
  write({"(int8[n, 4] x, float[n, 1] rows) => (y)", "int8[4, 4] w",
         "sums = MatMulInteger(x, w) real = Cast<to = 1>(sums) y = Mul(real, rows)"},
        {{"n", 1}});
  EXPECT_EQ(only_key(), "dense:m=1,n=4,k=4");
  expect_replaced(1);
  for (const int rows : {3, 4}) expect_saved_holds_at({{"n", rows}});
}

TEST_F(Meaning, AMaskIsNoBiasThoughTheBatchIsOne) {
  write({"(float[n, 2, s, 4] x, float[n, 1, 1, s] mask) => (y)", "float unused",
         rounded("x", "q") + "k = Transpose<perm = [0, 1, 3, 2]>(q) scores = MatMul(q, k) y = Add(scores, mask)"},
        {{"n", 1}});
  EXPECT_THAT(only_key({"--dim", "s=3"}), Not(HasSubstr("bias")));
  expect_replaced(1);
  expect_saved_holds_at({{"n", 2}, {"s", 5}});
}

TEST_F(Meaning, ATableThatAllOfABatchSharesIsNoResidual) {
  write({"(float[n, 3, 4] x) => (y)", "int8[4, 4] w, float[1, 3, 4] table",
         rounded("x", "a") + "f = DequantizeLinear(w, step) sums = MatMul(a, f) y = Add(sums, table)"});
  EXPECT_THAT(only_key(), Not(HasSubstr("residual")));
}

TEST_F(Meaning, OneMatrixOfAnOpenBatchIsNotTheOnlyOne) {
  write({"(int8[4, 3, 5] x, int8[n, 5, 2] w) => (y)", "float unused", "y = MatMulInteger(x, w)"}, {{"n", 1}});
  EXPECT_THAT(only_key(), testing::AllOf(testing::StartsWith("batch_matmul"), Not(HasSubstr("broadcast"))));
  expect_replaced(1);
  expect_saved_holds_at({{"n", 4}});
}

TEST_F(Meaning, AnAttentionsMaskMayGiveEndsAndStarts) {
  for (const std::string mask : {"int32[4] mask = {5, 3, 1, 0}", "int32[2] mask = {2, 5}"}) {
    write({"(uint8[2, 5, 16] x) => (y)", "uint8[16, 48] w, float w_scale, float[48] bias, " + mask,
           "y = com.microsoft.QAttention<num_heads = 2>(x, w, bias, step, w_scale, mask, middle, middle)"});
    expect_replaced(1);
  }
}

TEST_F(Meaning, AFusedMatmulsScalesMayBeSwapped) {
  write({"(uint8[3, 16] x) => (y)", "uint8[16, 6] w, float[6] w_scale",
         "y = com.microsoft.MatMulIntegerToFloat(x, w, w_scale, step)"});
  expect_replaced(1);
}

TEST_F(Meaning, ADecodersFirstStepHasAnEmptyCache) {
  write({"(int8[1, s, 16] x, int8[1, p, 16] past) => (y)", "float unused",
         "keys = Concat<axis = 1>(past, x) k = Transpose<perm = [0, 2, 1]>(keys) y = MatMulInteger(x, k)"},
        {{"p", 0}});
  EXPECT_THAT(only_key({"--dim", "s=4", "--dim", "p=0"}), HasSubstr("m=4,n=4,k=16"));
  expect_replaced(1, {"--dim", "p=0,64"});
}

TEST_F(Meaning, AFunctionOfAnotherOpsetIsInlined) {
  // ReduceMax takes its axes as an input from opset 18 on, so the second needs converting.
  for (const std::string last : {"Identity(sums)", "ReduceMax<axes = [1]>(sums)"}) {
    write_whole(R"(<ir_version: 9, opset_import: ["" : 18, "local" : 1]>
        test (int8[2, 4] x) => (float[2, c] y) <int8[4, 3] w> { y = local.Layer(x, w) }
        <domain: "local", opset_import: ["" : 13]>
        Layer (x, w) => (y) { integers = MatMulInteger(x, w) sums = Cast<to = 1>(integers) y = )" +
                last + "}");
    expect_replaced(1);
    EXPECT_EQ(output().size(), last.starts_with("Identity") ? 6 : 2);
  }
}

TEST_F(Meaning, TheNewestOpsetRunsUnlessItsOwnOperatorsAreUsed) {
  const std::string head = R"(<ir_version: 10, opset_import: ["" : 26]> test (int8[2, 4] x) => (y)
                              <int8[4, 3] w, int64 axis = {1}> { sums = MatMulInteger(x, w) )";
  write_whole(head + "y = CumSum(sums, axis) }");
  expect_replaced(1);
  write_whole(head + "y = CumProd(sums, axis) }");
  const Finished finished = tune({"infer", "model.onnx", "--inputs", "in.npz", "-o", "out.npz", "--target", "cpu"});
  if (finished.status == 0) return;  // this ONNX Runtime has it
  EXPECT_EQ(finished.status, 2);
  EXPECT_THAT(finished.err, HasSubstr("needs opset 26, and the newest that this ONNX Runtime has is 25"));
}

// On a processor with AMX, ONNX Runtime 1.24's own kernel gets row 31 of this shape wrong.
TEST_F(Meaning, TheCheckHoldsForAnyNumberOfColumns) {
  write({"(uint8[32, 64] x, int8[64, 26] w) => (y)", "uint8 none = {0}", "y = MatMulInteger(x, w, none)"});
  const json verdict = json::parse(infer({"--check"}).out)["check"][0];
  EXPECT_EQ(verdict["checked"], true);
  EXPECT_EQ(verdict["error"], 0);
}

TEST_F(Meaning, TheCheckSaysWhereOnnxRuntimePadsDifferently) {
  write({"(float[1, 2, 7, 7] x) => (y)", "int8[3, 2, 3, 3] w",
         rounded("x", "a") +
             R"(f = DequantizeLinear(w, step) [dilated] y = Conv<auto_pad = "SAME_UPPER", dilations = [2, 2]>(a, f))"});
  const json verdict = json::parse(infer({"--check"}).out)["check"][0];
  EXPECT_EQ(read_npz(at("out.npz")).at("y").shape, (Extents{1, 3, 7, 7}));
  EXPECT_LT(verdict["error"], 1e-5);
  EXPECT_THAT(verdict["note"], HasSubstr("does not pad it as ONNX defines"));
}

TEST_F(Meaning, TheCheckGoesOnPastANodeThatOnnxRuntimeLacks) {
  write({"(int8[3, 4] x) => (y)", "uint8[4, 4] v, int8[4, 4] w",
         "[mixed] h = QLinearMatMul(x, step, zero, v, step, middle, step, zero) [plain] y = MatMulInteger(h, w)"});
  const Finished finished = infer({"--check"});
  EXPECT_THAT(finished.err, HasSubstr("node 'mixed' is not checked: ONNX Runtime cannot run it"));
  const json verdicts = json::parse(finished.out)["check"];
  EXPECT_EQ(verdicts[0]["checked"], false);
  EXPECT_EQ(verdicts[1]["error"], 0);
}

/// The fixture is dense() with a 32x16 weight in weights.bin.
TEST_F(Meaning, AModelAndItsDataMayBothBeLinksIntoOneFolder) {
  fs::copy(kFixtures / "external", at("blobs"));
  fs::rename(at("blobs/weights.bin"), at("blobs/2b"));
  fs::create_symlink("blobs/model.onnx", at("model.onnx"));
  fs::create_directory(at("snapshot"));
  fs::create_symlink("../blobs/model.onnx", at("snapshot/m.onnx"));
  fs::create_symlink("../blobs/2b", at("snapshot/weights.bin"));
  fs::create_symlink("blobs/2b", at("weights.bin"));
  write_npz(at("in.npz"), inputs());
  const Words command{"infer", "snapshot/m.onnx", "--inputs", "in.npz", "-o", "out.npz", "--target", "cpu", "--check"};
  EXPECT_EQ(tune(command).status, 0);
  expect_stock_outputs(read_npz(at("out.npz")), inputs());

  fs::rename(at("blobs/2b"), at("private"));
  fs::create_symlink("../private", at("blobs/2b"));
  EXPECT_THAT(tune(command).err, HasSubstr("outside its folder"));
}

}  // namespace
}  // namespace qtune::test
