// AutoTVM logs, and what else tasks/sources.h says of sources.
#include <gmock/gmock.h>

#include <random>

#include "base/format.h"
#include "formats/autotvm/log.h"
#include "runtime/files.h"
#include "tasks/key.h"
#include "tasks/sources.h"

namespace qtune {
namespace {

using testing::DoubleEq;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::Optional;
using testing::ThrowsMessage;

std::string line(const std::string& name, const std::string& a, const std::string& w, const std::string& rest,
                 const std::string& result = "[0.001], 0") {
  return text::format(R"({{"input": ["cuda", "{}", [["TENSOR", [{}], "uint8"], ["TENSOR", [{}], "int8"], {}], {{}}], )"
                      R"("config": {{"index": 3}}, "result": [{}, 1.5, 1600000000.0], "version": 0.2}})"
                      "\n",
                      name, a, w, rest, result);
}

std::string dense(const std::string& result = "[0.001], 0", const std::string& name = "dense_int8.cuda") {
  return line(name, "8, 64", "10, 64", R"(null, "int32")", result);
}

autotvm::Log read_text(const std::string& text) {
  const TemporaryFolder folder;
  write_file(folder.path() / "tuning.log", text);
  return autotvm::read_log(folder.path() / "tuning.log");
}

/// The key of a line's workload, or why it has none.
std::string outcome(const std::string& text) {
  const autotvm::Log log = read_text(dense() + text);
  return log.skipped.empty() ? key_of(log.records.at(1).workload) : log.skipped.front().reason;
}

TEST(AutoTvm, Matmuls) {
  EXPECT_EQ(outcome(line("dense_vnni.x86", "8, 64", "2, 16, 16, 4", R"(["TENSOR", [32], "int32"], "int32")")),
            "dense:m=8,n=32,k=64,a=u8,w_layout=nk,epilogue=bias_i32");
  EXPECT_EQ(outcome(line("matmul_default.gpu", "8, 64", "64, 10", R"(null, "int32", 0, 0)")),
            "dense:m=8,n=10,k=64,a=u8");
  EXPECT_EQ(outcome(line("batch_matmul_int8.cuda", "12, 8, 64", "12, 10, 64", R"([12, 8, 10], "int32")")),
            "batch_matmul:batch=12,m=8,n=10,k=64,a=u8,w_layout=nk");
  EXPECT_EQ(outcome(line("batch_matmul.cuda", "12, 64, 8", "1, 64, 10", R"(null, "int32", true, false)")),
            "batch_matmul:batch=12,m=8,n=10,k=64,a_layout=km,w_broadcast=batch,a=u8");
}

TEST(AutoTvm, OneConvolutionInEveryLayout) {
  for (const auto& [name, data, kernel, layouts] : std::vector<std::array<std::string, 4>>{
           {"conv2d_nchw.cuda", "2, 16, 9, 11", "32, 16, 3, 5", ""},
           {"conv2d_NCHWc_int8.cuda", "2, 16, 9, 11", "32, 16, 3, 5", R"("NCHW",)"},
           {"conv2d_NCHWc_int8.cuda", "2, 4, 9, 11, 4", "8, 4, 3, 5, 4, 4", R"("NCHW4c",)"},
           {"conv2d_NCHWc_int8.x86", "2, 2, 9, 11, 8", "2, 2, 3, 5, 2, 16, 4", R"("NCHW8c", "NCHW16c",)"},
           {"conv2d_nhwc_tensorcore.cuda", "2, 9, 11, 16", "3, 5, 16, 32", ""},
           {"conv2d_nhwc_tensorcore_im2col.cuda", "2, 9, 11, 16", "3, 5, 32, 16", R"("NHWC",)"},
           {"conv2d_HWNCnc_tensorcore.cuda", "9, 11, 2, 16", "3, 5, 1, 1, 32, 16", ""},
           {"conv2d_hwcn.cuda", "9, 11, 16, 2", "3, 5, 16, 32", ""},
           {"conv2d_cudnn.cuda", "2, 16, 9, 11", "32, 16, 3, 5", R"(1, "NCHW",)"}}) {
    EXPECT_EQ(outcome(line(name, data, kernel, "[2, 1], [0, 1, 2, 3], [1, 2], " + layouts + R"("int32")")),
              "conv2d:batch=2,size=9x11,channels=16,filters=32,kernel=3x5,stride=2x1,dilation=1x2,pad=0x1x2x3,a=u8")
        << name;
  }
}

TEST(AutoTvm, OtherConvolutions) {
  const std::string start = "size=9x9,channels=16,filters=32,kernel=3x3,";
  EXPECT_EQ(outcome(line("depthwise_conv2d_nchw.cuda", "1, 16, 9, 9", "16, 2, 3, 3", R"(1, 1, 1, "int32")")),
            "conv2d:" + start + "pad=1,groups=16,a=u8");
  EXPECT_EQ(outcome(line("depthwise_conv2d_nhwc.arm_cpu", "1, 9, 9, 16", "3, 3, 16, 2", R"(1, [1, 0], 1, "int32")")),
            "conv2d:" + start + "pad=1x0x1x0,groups=16,a=u8");
  EXPECT_EQ(outcome(line("group_conv2d_NCHWc_int8.cuda", "1, 16, 9, 9", "32, 4, 3, 3", R"(1, 0, 1, 4, "int32")")),
            "conv2d:" + start + "groups=4,a=u8");
  EXPECT_EQ(outcome(line("conv2d_transpose_nchw.cuda", "1, 16, 9, 9", "16, 16, 3, 3", R"(2, 1, "int32", [1, 1], 2)")),
            "conv2d_transpose:" + start + "stride=2,pad=1,output_pad=1,groups=2,a=u8");
  EXPECT_EQ(outcome(R"({"i": ["cuda", "topi_nn_conv2d", [["TENSOR", [1, 16, 9, 9], "int8"], )"
                    R"(["TENSOR", [32, 16, 3, 3], "int8"], [1, 1], [1, 1], [1, 1], "NCHW", "int32"], {}], )"
                    R"("r": [[0.001], 0, 1.0, 1.0], "v": 0.1})"),
            "conv2d:" + start + "pad=1");
}

TEST(AutoTvm, SaysWhyALineIsNoTask) {
  EXPECT_EQ(outcome(line("conv3d_ncdhw.cuda", "1, 2, 3, 3, 3", "2, 2, 1, 1, 1", "1")),
            "it is no dense, batch_matmul, conv2d or conv2d_transpose");
  EXPECT_EQ(outcome(line("dense_int8.cuda", "8, 64", "10, 64", R"(null, "int16")")), "it sums in int16, not in int32");
  EXPECT_EQ(outcome(line("dense_int8.cuda", R"("any_dim", 64)", "10, 64", "null")), "its shapes are not fixed");
  EXPECT_EQ(outcome(line("dense_int8.cuda", "8, 64", "10, 60", "null")), "its operands' shapes do not fit each other");
  EXPECT_EQ(outcome(line("conv2d_nchw_winograd_without_weight_transform.cuda", "1, 2, 9, 9", "4, 4, 2, 2", "1")),
            "its weights are transformed, which hides their shape");
  EXPECT_EQ(outcome(dense().substr(0, 90)), "it is cut short, or is no AutoTVM record");
}

TEST(AutoTvm, KeepsEachRecordsBestTimeAndCountsEachWorkloadOnce) {
  const autotvm::Log log =
      read_text("\xef\xbb\xbf# mine\r\n\r\n" + dense("[4e-6], 0") + dense("[1e-6, 5e-6], 0") + dense("[1e-9], 4") +
                dense("[6e-6], 0") + dense(R"(["Traceback"], 2)", "dense_cublas.cuda"));
  EXPECT_THAT(log.records, ElementsAre(FieldsAre("cuda", "dense_int8.cuda", testing::_, "rows", Optional(DoubleEq(3))),
                                       FieldsAre("cuda", "dense_cublas.cuda", testing::_, "rows", std::nullopt)));
  EXPECT_THAT(tasks_of(log).tasks(), ElementsAre(Task{parse_key("dense:m=8,n=10,k=64,a=u8,w_layout=nk")}));
}

TEST(AutoTvm, RefusesALogWithoutATask) {
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "no record"},
           {"Epoch 1\n" + dense(), "line 1 is no AutoTVM record"},
           {R"({"i": [["[\"hash\"]", "cuda"], [[], []]], "r": [[1.0], 0, 1.0, 1], "v": "v0.6"})", "auto-scheduler"},
           {R"({"input": ["cuda", "dense.cuda", [["TENSOR", [1, 2], "float32"]]], "result": [[1.0], 0]})", "float32"},
           {"\xff\xfe{", "UTF-16"},
           {dense() + std::string(2 << 20, '['), "line 2 is past the limit"}}) {
    EXPECT_THAT([&] { read_text(text); }, ThrowsMessage<std::invalid_argument>(HasSubstr(cause)));
  }
}

TEST(AutoTvm, ADamagedLineGivesAValidWorkloadOrAReason) {
  const std::string whole = line("group_conv2d_nchw.cuda", "1, 16, 9, 9", "32, 4, 3, 3", "[1, 1], [0, 0], 1, 4");
  const std::vector<std::string> scraps{"0", "-", "[", "]", ",", "", "99999999999", "null"};
  std::mt19937 generator(1);
  std::string text = dense();
  for (int i = 0; i < 2000; ++i) {
    const std::size_t at = generator() % (whole.size() - 1);
    text += std::string(whole).replace(at, 1, scraps[generator() % scraps.size()]);
  }
  const autotvm::Log log = read_text(text);
  EXPECT_GT(log.records.size(), 10);
  EXPECT_GT(log.skipped.size(), 100);
  for (const autotvm::Record& record : log.records) EXPECT_EQ(parse_key(key_of(record.workload)), record.workload);
}

TEST(Sources, AreToldApartByTheirContentFirst) {
  const TemporaryFolder folder;
  const auto kind = [&](const char* name, const std::string& text) {
    write_file(folder.path() / name, text);
    return kind_of_source(folder.path() / name);
  };
  EXPECT_EQ(kind("a.json", "\xef\xbb\xbf# mine\r\n" + dense()), SourceKind::autotvm_log);
  EXPECT_EQ(kind("a.log", ""), SourceKind::autotvm_log);
  EXPECT_EQ(kind("a.log", "\xef\xbb\xbf\n{\n"), SourceKind::tasks_file);
  EXPECT_EQ(kind("a", "// mine\n{"), SourceKind::tasks_file);
  EXPECT_EQ(kind("a", "\x08\x09"), SourceKind::model);
}

TEST(Sources, ALayoutChangesTheConvolutionsAlone) {
  const std::string conv = "conv2d:size=8x8,channels=1,filters=1,kernel=1x1";
  TaskList list;
  for (const std::string& key : {conv, std::string("dense:m=1,n=2,k=3"), conv + ",layout=nchw"})
    list.add({parse_key(key)});
  list.skip({"node", "reason"});
  const TaskList changed = with_layout(list, Layout::nchw4c);
  EXPECT_THAT(changed.tasks(), ElementsAre(Task{parse_key(conv + ",layout=nchw4c"), 2}, list.tasks()[1]));
  EXPECT_EQ(changed.skipped(), list.skipped());

  list.add({parse_key("conv2d:size=16384x16384,channels=1,filters=1,kernel=1x1")});
  EXPECT_THAT([&] { with_layout(list, Layout::nchw32c); }, ThrowsMessage<std::invalid_argument>(HasSubstr("limit")));
}

}  // namespace
}  // namespace qtune
