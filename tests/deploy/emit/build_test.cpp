// tune build, and the C that it writes. The command has no GPU; this program links the virtual one.
#include <gmock/gmock.h>

#include <qtune/qtune.hpp>
#include <random>

#include "base/format.h"
#include "deploy/emit/manifest.h"
#include "runtime/cpu/cpu_backend.h"
#include "runtime/cpu/host_device.h"
#include "runtime/cuda/cuda_backend.h"
#include "runtime/files.h"
#include "tasks/key.h"
#include "tasks/tasks_file.h"
#include "templates/registry.h"
#include "tests/deploy/emit/launchers.h"
#include "tests/support/command.h"

namespace qtune::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr const char* kSmall = "dense:m=8,n=16,k=32";
constexpr const char* kDense =
    "dense:m=1,n=72,k=136,a=u8,a_zero=tensor,w_zero=channel,out=s8,epilogue=bias_i32+bias_f32+residual_u8+clamp";
constexpr const char* kAttention =
    "batch_matmul:batch=2,heads=3,m=1,n=1,k=1,w_broadcast=heads,w_layout=nk,out=f32,epilogue=row_scale+gelu";
constexpr const char* kConv = "conv2d:size=6x5,channels=8,filters=12,kernel=3x3,pad=1,out=u8";

Workload at_sizes(const char* key, const Sizes& sizes) { return resized(parse_key(key), sizes); }

Workload attention(std::int64_t tokens) {
  return at_sizes(kAttention, {{"batch", 2}, {"heads", 3}, {"m", tokens}, {"n", tokens}, {"k", 32}});
}

std::map<std::string, std::string> files_under(const fs::path& folder) {
  std::map<std::string, std::string> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) files[relative(entry.path(), folder)] = read_file(entry.path());
  }
  return files;
}

class TuneBuild : public testing::Test {
 protected:
  fs::path at(const std::string& name) const { return folder_.path() / name; }

  Finished run(const Words& words) const { return Command(words, folder_.path(), environment).finish(); }

  /// Of tasks.json.
  Finished build(const Words& flags, int status = 0) const {
    Words words{QTUNE_TUNE, "build", "tasks.json", "--device", name_of(device)};
    words.insert(words.end(), flags.begin(), flags.end());
    Finished finished = run(words);
    EXPECT_EQ(finished.status, status) << finished.err;
    return finished;
  }

  void add_task(const Workload& workload, const std::vector<std::string>& nodes = {}) {
    tasks.add({workload, std::max<std::int64_t>(std::ssize(nodes), 1), nodes});
    write_file(at("tasks.json"), to_tasks_json(tasks));
  }

  /// A final for each task, won by a random schedule.
  void invent_history() const {
    History history = History::write(at("qtune.db"), built_in_registry());
    const RunId id = history.add_run({.device = device, .tasks = tasks.tasks()});
    const std::string compiler = open_compiler(device)->identity();
    std::mt19937 random(1);
    for (const Task& task : tasks.tasks()) {
      const Template& first = *built_in_registry().templates_for(task.workload, device).front();
      const Space space = first.space(task.workload, device);
      std::optional<Config> config;
      while (!config) config = space.at(random() % space.combinations());
      history.add_final(id, task.workload, {{{first.name, *config}, first.version, compiler, false, {.time_us = 5}}});
    }
  }

  Device device = parse_device("t4");
  TaskList tasks;
  Environment environment{{"LD_LIBRARY_PATH", ""}};

 private:
  TemporaryFolder folder_;
};

class BuiltFor : public TuneBuild, public testing::WithParamInterface<std::string> {
 protected:
  BuiltFor() {
    if (GetParam() == "cpu") device = host_device(Isa::avx512_vnni, 2);
  }
};

INSTANTIATE_TEST_SUITE_P(On, BuiltFor, testing::Values("cpu", "t4"), [](const auto& each) { return each.param; });

TEST_P(BuiltFor, GoesFromRawWeightsToExactOutputsAtAnySize) {
  for (const int tokens : {16, 96}) {
    add_task(at_sizes(kDense, {{"m", tokens}}), {"layer"});
    add_task(attention(tokens), {"scores"});
  }
  add_task(parse_key(kConv), {"conv"});
  invent_history();
  build({"--strict", "-o", "out"});

  const aot::Build built = aot::read_build(at("out"), built_in_registry());
  const std::unique_ptr<Backend> backend = device.target == Target::cuda ? open_cuda() : open_cpu(device, {});
  const Launchers launchers(at("out"));
  const auto loaded = launchers.load();
  const auto expect_exact = [&](const char* node, const Workload& workload, const Workload& nearest) {
    SCOPED_TRACE(key_of(workload));
    EXPECT_EQ(launchers.choose(launchers.find(node), workload).key, key_of(nearest));
    EXPECT_EQ(aot::nearest_kernel(built, workload)->task.workload, nearest);
    for (const Placement placement : {Placement{}, {.offset = 1, .gap = 3, .interleaved = true}}) {
      EXPECT_EQ(check_launcher(launchers, loaded.get(), node, *backend, workload, placement), std::nullopt);
    }
  };
  for (const auto& [tokens, nearest] : {std::pair{1, 16}, {39, 16}, {40, 96}, {101, 96}}) {
    expect_exact("layer", at_sizes(kDense, {{"m", tokens}}), at_sizes(kDense, {{"m", nearest}}));
    expect_exact("scores", attention(tokens), attention(nearest));
  }
  expect_exact("conv", at_sizes(kConv, {{"batch", 3}}), parse_key(kConv));

  std::size_t enough = 0;
  for (int tokens = 1; tokens < 200; ++tokens) {
    const std::size_t bytes =
        launchers.choose(launchers.find("layer"), at_sizes(kDense, {{"m", tokens}})).workspace_bytes;
    EXPECT_GE(bytes, std::exchange(enough, bytes)) << tokens;
  }
}

TEST_P(BuiltFor, RefusesTheSizesThatTheLibraryDoes) {
  for (const Workload& workload : {at_sizes(kDense, {{"m", 16}}), attention(16), parse_key(kConv)}) add_task(workload);
  invent_history();
  build({"-o", "out"});
  const Launchers launchers(at("out"));
  const api::Device same(name_of(device));
  std::mt19937_64 random(1);
  for (const aot::BuiltKernel& kernel : aot::read_manifest(at("out")).kernels) {
    const std::string key = key_of(kernel.task.workload);
    const api::Plan plan(same, key, to_string(kernel.answer.schedule));
    std::map<int, int> seen;
    for (int round = 0; round < 2000; ++round) {
      Sizes sizes = sizes_of(kernel.task.workload);
      for (auto& [name, size] : sizes) {
        size = random() % 2 == 0 ? 1 : static_cast<long long>(random()) >> (random() % 4 == 0 ? 0 : 32 + round % 32);
      }
      const kernels_operands ours{0, sizes["batch"], sizes["heads"], sizes["m"], sizes["n"], sizes["k"]};
      const qtune_operands theirs{sizeof theirs, ours.batch, ours.heads, ours.m, ours.n, ours.k};
      kernels_choice choice{};
      std::size_t bytes = 0;
      const int status = qtune_plan_workspace(plan.get(), &theirs, &bytes);
      ASSERT_EQ(launchers.kernels_choose(launchers.find(key), &ours, &choice), status) << qtune_last_error();
      ASSERT_EQ(choice.workspace_bytes, bytes);
      ++seen[status];
    }
    EXPECT_THAT(seen, testing::ElementsAre(testing::Key(QTUNE_OK), testing::Key(QTUNE_BAD_ARGUMENT)));
  }
}

TEST_P(BuiltFor, WritesTheSameBytesFromAnyFolderWithNoCache) {
  add_task(parse_key(kSmall));
  environment["QTUNE_CACHE_MB"] = "0";
  build({"-o", "one"});
  environment["TMPDIR"] = at("");
  build({"-o", at("some/other")});
  EXPECT_EQ(files_under(at("one")).size(), device.target == Target::cuda ? 5 : 4);
  EXPECT_TRUE(files_under(at("one")) == files_under(at("some/other")));
}

TEST_F(TuneBuild, ALauncherNamesABadOperand) {
  add_task(at_sizes(kDense, {{"m", 16}}), {"layer"});
  invent_history();
  build({"-o", "out"});
  const Launchers launchers(at("out"));
  EXPECT_THAT([&] { launchers.load(); }, ThrowsMessage<std::runtime_error>(HasSubstr("make a CUDA context current")));
  const std::unique_ptr<Backend> backend = open_cuda();
  const auto loaded = launchers.load();

  alignas(64) static float any = 0;  // nothing is launched
  kernels_operands good{.m = 4, .a = &any, .residual = &any, .out = &any, .packed = &any, .workspace = &any};
  good.a_zero = good.w_zero = good.a_scale = good.w_scale = good.bias_f32 = &any;
  good.bias_i32 = reinterpret_cast<std::int32_t*>(&any);
  good.out_scale = 1;
  static constexpr kernels_strides kBackwards{.row = -72};
  const std::vector<std::pair<void (*)(kernels_operands&), std::string>> faults{
      {[](auto& o) { o.m = 0; }, "size m is 0"},
      {[](auto& o) { o.m = (1LL << 31) / 136 + 1; }, "2147483656 elements in the activation"},
      {[](auto& o) { o.n = 41; }, "n is 41, but is no run-time size"},
      {[](auto& o) { o.bias_f32 = nullptr; }, "bias_f32 is null"},
      {[](auto& o) { o.packed = &any + 1; }, "packed is misaligned"},
      {[](auto& o) { o.out_strides = &kBackwards; }, "out_strides holds -72"},
      {[](auto& o) { o.out_scale = 0; }, "out_scale is 0"},
      {[](auto& o) { o.residual_zero = -1; }, "residual_zero is -1; give a value from 0 to 255"},
      {[](auto& o) { o.hi = 128; }, "hi is 128; give a value from -128 to 127"}};
  for (const auto& [spoil, message] : faults) {
    kernels_operands operands = good;
    spoil(operands);
    EXPECT_EQ(launchers.kernels_launch(loaded.get(), launchers.find("layer"), KERNELS_RUN, &operands, nullptr),
              KERNELS_BAD_ARGUMENT);
    EXPECT_THAT(launchers.kernels_last_error(), HasSubstr(message));
  }
}

TEST_F(TuneBuild, StrictTakesInventedRecordsOfARealCardAndCountsCheckedBinaries) {
  add_task(parse_key(kSmall));
  const Words strict{QTUNE_TUNE, "build", "tasks.json", "--device", "t4", "--strict", "-o", "out"};
  EXPECT_THAT(run(strict), testing::FieldsAre(1, HasSubstr("default"), HasSubstr("nothing was written")));
  EXPECT_FALSE(exists(at("out")));

  invent_history();
  EXPECT_THAT(run(strict), testing::FieldsAre(0,
                                              HasSubstr("'Tesla T4/sm_75/40sm': exact tasks: 1 of 1; binaries that "
                                                        "are the very ones checked: 0 of 1"),
                                              ""));
  sqlite::Connection(at("qtune.db"), sqlite::Connection::Access::create)
      .run("UPDATE measurements SET binary_hash = ?",
           {aot::binary_hash_of(aot::read_build(at("out"), built_in_registry()).kernels[0])});
  EXPECT_THAT(build({"-o", "out", "--json"}).out, HasSubstr("\"exact\": 1,\n  \"binaries\": 1,\n  \"checked\": 1"));
}

TEST_F(TuneBuild, TheExampleModelIsExactOnTheBinariesThatWereTuned) {
  ASSERT_EQ(run({QTUNE_MAKE_MODEL, "model.onnx"}).status, 0);
  ASSERT_EQ(run({QTUNE_TUNE, "extract", "model.onnx", "-o", "tasks.json"}).status, 0);
  const std::string key = key_of(read_tasks_file(at("tasks.json")).tasks().at(1).workload);
  ASSERT_EQ(run({QTUNE_TUNE, "run", "--task", key, "--target", "cpu", "--trials", "1"}).status, 0);
  EXPECT_THAT(run({QTUNE_TUNE, "build", "model.onnx", "--device", "cpu", "-o", "out"}).out,
              HasSubstr("exact tasks: 1 of 6; binaries that are the very ones checked: 1 of 6"));
  EXPECT_THAT(run({QTUNE_CHECK_BUILD, "out", "tasks.json"}), testing::FieldsAre(0, HasSubstr("0 of 6 tasks"), ""));
}

TEST_F(TuneBuild, NamesStayTextAndBuildsLinkTogetherAsCOrCxx) {
  const std::vector<std::string> nodes{"*/ #error \"\\", "a\nb?\?/", "kernels_%s%n", "\u5c641", "both"};
  add_task(parse_key(kSmall), nodes);
  add_task(parse_key(kConv), {"both"});
  build({"-o", "out"});
  const Launchers launchers(at("out"));
  for (const std::string& node : std::span(nodes).first(4)) EXPECT_EQ(launchers.find(node), launchers.find(kSmall));
  EXPECT_THAT([&] { launchers.find("both"); }, ThrowsMessage<std::runtime_error>(HasSubstr("several workloads")));
  EXPECT_THAT([&] { launchers.find("a"); }, ThrowsMessage<std::runtime_error>(HasSubstr("no node or task")));
  EXPECT_THAT(aot::read_manifest(at("out")).kernels[0].task.nodes, testing::UnorderedElementsAreArray(nodes));

  tasks = {};
  add_task(parse_key(kSmall));
  device = host_device(Isa::portable, 1);
  build({"-o", "other", "--name", "run"});
  EXPECT_THAT(run({QTUNE_COMPILER, "-Wall", "-Wextra", "-shared", "-fPIC", "-xc++", "out/kernels.c", "other/run.c"}),
              testing::FieldsAre(0, "", ""));
  for (const char* name : {"9lives", "a-b", "x", "qtune"}) {
    EXPECT_THAT(build({"-o", "bad", "--name", name}, 2).err, HasSubstr(name));
  }
}

TEST_F(TuneBuild, ReplacesOnlyItsOwnFiles) {
  add_task(parse_key(kConv));
  build({"-o", "out"});
  write_file(at("out/binaries/notes.ptx"), "mine");
  const std::string unlisted = "out/binaries/" + std::string(32, 'a') + ".so";
  write_file(at(unlisted), "another program's");
  std::string manifest = read_file(at("out/manifest.json"));
  write_file(at("out/manifest.json"),
             manifest.insert(manifest.find("\"kernels\": [") + 12, R"({"binary": "../tasks.json"},)"));
  tasks = {};
  add_task(parse_key(kSmall));
  build({"-o", "out"});
  EXPECT_EQ(files_under(at("out")).size(), 7);
  EXPECT_EQ(read_file(at("out/binaries/notes.ptx")), "mine");
  EXPECT_TRUE(exists(at(unlisted)));
  EXPECT_TRUE(exists(at("tasks.json")));

  for (const char* file : {"kernels.c", "kernels.h", "manifest.json"}) {
    const std::string original = read_file(at("out") / file);
    write_file(at("out") / file, "{}");
    const auto before = files_under(at("out"));
    EXPECT_THAT(build({"-o", "out"}, 2).err, HasSubstr(text::format("{}' is not one that tune build wrote", file)));
    EXPECT_TRUE(files_under(at("out")) == before);
    write_file(at("out") / file, original);
  }
  EXPECT_THAT(build({"-o", "tasks.json/out"}, 2).err, HasSubstr("cannot write in"));
  EXPECT_THAT(build({"-o", "out", "--db", "none.db"}, 2).err, HasSubstr("does not exist"));
}

TEST_F(TuneBuild, ADamagedBuildIsRefusedWhenRead) {
  add_task(parse_key(kSmall));
  build({"-o", "out"});
  const aot::BuiltKernel kernel = aot::read_build(at("out"), built_in_registry()).kernels.at(0);
  const std::string manifest = read_file(at("out/manifest.json"));
  const api::Plan plan(api::Device("t4"), kSmall, to_string(kernel.answer.schedule));
  EXPECT_THAT(manifest, HasSubstr(plan.info().program_id));

  const auto refusal = [](const char* cause) { return ThrowsMessage<std::invalid_argument>(HasSubstr(cause)); };
  const auto read_with = [&](std::string_view from, std::string_view to) {
    write_file(at("out/manifest.json"), std::string(manifest).replace(manifest.find(from), from.size(), to));
    return [&] { aot::read_build(at("out"), built_in_registry()); };
  };
  EXPECT_THAT(read_with("\"version\": 1", "\"version\": 2"), refusal("upgrade qtune"));
  EXPECT_THAT(read_with("\"stages\": ", "\"stages\": 9"), refusal("another kernel"));
  EXPECT_THAT(read_with("\"program_id\": \"", "\"program_id\": \"0"), refusal("another kernel"));
  EXPECT_THAT(read_with("\"count\"", "\"amount\""), refusal("is damaged"));
  EXPECT_THAT(read_with("{", std::string(100'000, '[')), refusal("is damaged"));
  EXPECT_NO_THROW(read_with("{", "\xef\xbb\xbf{\r\n\"later\": 1,")());
  write_file(at("out/binaries") / (aot::binary_hash_of(kernel) + ".cubin"), "\x7f");
  EXPECT_THAT(read_with("{", "{"), refusal(".cubin is damaged"));
}

TEST(Manifest, Version1IsRead) {
  const aot::Build build = aot::read_manifest(QTUNE_SOURCE_DIR "/tests/deploy/emit/fixtures/v1");
  EXPECT_EQ(name_of(build.device), "Virtual T4/sm_75/40sm");
  ASSERT_EQ(build.kernels.size(), 2);
  const auto& [task, answer, plan, binary] = build.kernels[1];
  EXPECT_EQ(key_of(task.workload), "dense:m=32,n=96,k=64,out=f32,epilogue=bias_f32");
  EXPECT_THAT(task.nodes, testing::ElementsAre("classifier"));
  EXPECT_EQ(answer.source, Source::exact);
  EXPECT_EQ(answer.schedule.template_name, "dense_mma");
  EXPECT_EQ(build.kernels[0].answer.source, Source::untuned);
}

}  // namespace
}  // namespace qtune::test
