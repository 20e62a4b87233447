// libqtune's keys, histories and lookups, through the shared library.
#include <atomic>
#include <random>
#include <thread>

#include "db/history.h"
#include "runtime/files.h"
#include "tasks/key.h"
#include "tests/db/records.h"
#include "tests/deploy/refusal.h"

namespace qtune::test {
namespace {

using testing::HasSubstr;

api::Device device_named(const char* name, const char* compiler = kCompiler.c_str()) {
  return api::Device({.size = sizeof(qtune_device_options), .name = name, .compiler = compiler});
}

class LibraryLookup : public testing::Test {
 protected:
  LibraryLookup() { writer.add_final(run, kWorkload, {timed(1, 10), timed(2, 8)}); }

  TemporaryFolder folder;
  std::string path = folder.path() / "history.db";
  History writer = History::write(path, built_in_registry());
  RunId run = writer.add_run({.device = kT4, .tasks = {{kWorkload}}});
  std::string key = key_of(kWorkload);
  api::Device t4 = device_named("t4");
};

TEST_F(LibraryLookup, SaysWhereEachAnswerCameFrom) {
  const api::History history(path);
  const api::Answer exact = api::lookup(history, t4, "dense:k=768,n=768,m=128", QTUNE_STRICT);
  EXPECT_EQ(exact->source, QTUNE_EXACT);
  EXPECT_STREQ(exact->reason, "");
  EXPECT_EQ(exact->schedule, to_string(split(2)));
  EXPECT_EQ(exact->time_us, 8);
  Schedule by_fields{exact->template_name};
  for (std::size_t i = 0; i < exact->knob_count; ++i) by_fields.config[exact->knob_names[i]] = exact->knob_values[i];
  EXPECT_EQ(by_fields, split(2));

  const auto expect = [&](const api::Device& device, const std::string& task, qtune_source source, const char* reason) {
    const api::Answer answer = api::lookup(history, device, task);
    EXPECT_EQ(answer->source, source);
    EXPECT_THAT(answer->reason, HasSubstr(reason));
    EXPECT_EQ(answer->time_us, source == QTUNE_STALE ? 8 : 0);
    EXPECT_THAT([&] { api::lookup(history, device, task, QTUNE_STRICT); }, refused(QTUNE_NOT_EXACT, reason));
  };
  expect(device_named("t4", "nvrtc 99.0"), key, QTUNE_STALE, "now nvrtc 99.0");
  expect(t4, "dense:m=100,n=768,k=768", QTUNE_NEAREST, "dense:m=128,n=768,k=768 on 'Tesla T4");
  expect(device_named("cpu"), key, QTUNE_DEFAULT, "only on 'Tesla T4");
  EXPECT_EQ(api::lookup(history, device_named("t4", ""), key)->source, QTUNE_EXACT);
  EXPECT_EQ(api::lookup({}, t4, key)->schedule, to_string(split(1)));
}

TEST_F(LibraryLookup, ThreadsShareAHistoryWhileATunerWritesToIt) {
  const api::History history(path);
  std::atomic<int> wrong = 0;
  {
    const auto read = [&](const std::stop_token& stop, const std::string& task) {
      while (!stop.stop_requested()) {
        const std::string schedule = api::lookup(history, t4, task)->schedule;
        if (schedule != to_string(split(2)) && schedule != to_string(split(3))) ++wrong;
      }
    };
    const std::jthread exact(read, key);
    const std::jthread again(read, key);
    const std::jthread nearest(read, "dense:m=100,n=768,k=768");
    for (int final = 0; final < 10; ++final) writer.add_final(run, kWorkload, {timed(1, 10), timed(2, 8), timed(3, 7)});
  }
  EXPECT_EQ(wrong, 0);
  EXPECT_EQ(api::lookup(history, t4, key)->schedule, to_string(split(3)));
}

TEST_F(LibraryLookup, AHistoryThatWasEmptyWhenOpenedSeesLaterRecords) {
  const std::string later = path + ".later";
  write_file(later, "");
  const api::History history(later);
  EXPECT_EQ(api::lookup(history, t4, key)->source, QTUNE_DEFAULT);
  write_file(later, read_file(path));
  EXPECT_EQ(api::lookup(history, t4, key)->source, QTUNE_EXACT);
}

TEST_F(LibraryLookup, ABadHistoryIsAStatusWithItsCause) {
  const auto open = [](const std::string& file) { return [=] { return api::History(file); }; };
  EXPECT_THAT(open(path + "x"), refused(QTUNE_BAD_HISTORY, "does not exist"));
  EXPECT_THAT(open(folder.path()), refused(QTUNE_BAD_HISTORY, "is not a file"));
  const api::History history(path);
  const sqlite::Connection raw(path, sqlite::Connection::Access::create);
  raw.script("PRAGMA user_version = 99; UPDATE format SET oldest_reader = 99; DROP TABLE measurements");
  EXPECT_THAT(open(path), refused(QTUNE_BAD_HISTORY, "upgrade qtune"));
  EXPECT_THAT([&] { api::lookup(history, t4, key); }, refused(QTUNE_BAD_HISTORY, "is damaged"));
  write_file(path, std::string(5000, 'x'));
  EXPECT_THAT(open(path), refused(QTUNE_BAD_HISTORY, "not a qtune history"));
}

TEST_F(LibraryLookup, AnyDamageGivesAStatusOrAValidSchedule) {
  const std::string whole = read_file(path);
  const std::string copy = path + ".copy";
  std::mt19937 random(1);
  std::map<qtune_status, int> seen;
  for (int round = 0; round < 300; ++round) {
    std::string damaged = whole;
    for (int byte = 0; byte < 40; ++byte) damaged[random() % damaged.size()] = static_cast<char>(random());
    write_file(copy, damaged);
    try {
      const std::string task = round % 2 == 0 ? key : "dense:m=100,n=768,k=768";
      const api::Plan plan(t4, task, api::lookup(api::History(copy), t4, task)->schedule);
      ++seen[QTUNE_OK];
    } catch (const api::Error& error) {
      ++seen[error.status()];
    }
  }
  EXPECT_THAT(seen, testing::ElementsAre(testing::Key(QTUNE_OK), testing::Key(QTUNE_BAD_HISTORY)));
}

TEST(LibraryKey, HasEachStepThatAFlagNames) {
  qtune_workload workload{
      .size = sizeof workload, .a = QTUNE_S8, .w = QTUNE_S8, .out = QTUNE_F32, .residual = QTUNE_F32};
  workload.m = workload.n = workload.k = 1;
  workload.epilogue = QTUNE_CLAMP | QTUNE_GELU | QTUNE_BIAS_F32 | QTUNE_ROW_SCALE;
  EXPECT_EQ(api::key_of(workload), "dense:m=1,n=1,k=1,out=f32,epilogue=row_scale+bias_f32+residual_f32+gelu+clamp");
}

TEST_F(LibraryLookup, BadArgumentsAreNamed) {
  const api::History history(path);
  EXPECT_THAT([&] { api::lookup(history, t4, "dense:m=1"); }, refused(QTUNE_BAD_ARGUMENT, "n is ''"));
  EXPECT_THAT([&] { api::lookup(history, t4, "dense:m=1,n=100000000,k=1"); },
              refused(QTUNE_BAD_ARGUMENT, "no template"));
  EXPECT_THAT([&] { api::lookup(history, t4, key, 2); }, refused(QTUNE_BAD_ARGUMENT, "flags is 2"));
  EXPECT_THAT([] { device_named("t5"); }, refused(QTUNE_BAD_ARGUMENT, "no device 't5'"));
  EXPECT_THAT([] { device_named(nullptr); }, refused(QTUNE_BAD_ARGUMENT, "name is null"));
  for (const std::string& schedule :
       {to_string(split(5)), to_string(split(2)) + " split_k=3", std::string("dense_mma 7"), {}}) {
    EXPECT_THAT([&] { return api::Plan(t4, key, schedule); }, refused(QTUNE_BAD_ARGUMENT, "")) << schedule;
  }
  const qtune_answer unset{};
  const qtune_answer* answer = &unset;
  EXPECT_EQ(qtune_lookup(history.get(), nullptr, key.c_str(), 0, &answer), QTUNE_BAD_ARGUMENT);
  EXPECT_EQ(answer, nullptr);
  std::jthread([] { EXPECT_STREQ(qtune_last_error(), ""); });
}

TEST(LibraryKey, HasEveryField) {
  const qtune_workload conv{.size = sizeof conv,
                            .op = QTUNE_CONV2D_TRANSPOSE,
                            .a = QTUNE_U8,
                            .w = QTUNE_U8,
                            .out = QTUNE_F16,
                            .a_zero = QTUNE_ZERO_PER_TENSOR,
                            .w_zero = QTUNE_ZERO_PER_CHANNEL,
                            .residual = QTUNE_F32,
                            .epilogue = QTUNE_BIAS_I32 | QTUNE_CLAMP,
                            .variable_weights = 1,
                            .layout = QTUNE_NCHW4C,
                            .batch = 2,
                            .channels = 8,
                            .filters = 12,
                            .groups = 4,
                            .image = {9, 7},
                            .kernel = {3, 5},
                            .stride = {2, 0},
                            .dilation = {0, 3},
                            .pad_before = {1, 2},
                            .pad_after = {3, 4},
                            .output_pad = {1, 0}};
  EXPECT_EQ(api::key_of(conv),
            "conv2d_transpose:batch=2,size=9x7,channels=8,filters=12,kernel=3x5,stride=2x1,dilation=1x3,pad=1x2x3x4,"
            "output_pad=1x0,groups=4,layout=nchw4c,a=u8,a_zero=tensor,w=u8,w_zero=channel,weights=variable,out=f16,"
            "epilogue=bias_i32+residual_f32+clamp");
  qtune_workload matmul{.size = sizeof matmul,
                        .op = QTUNE_BATCH_MATMUL,
                        .a = QTUNE_S8,
                        .w = QTUNE_S8,
                        .out = QTUNE_S32,
                        .a_transposed = 1,
                        .w_transposed = 1,
                        .a_broadcast = QTUNE_BROADCAST_BATCH,
                        .w_broadcast = QTUNE_BROADCAST_HEADS,
                        .batch = 2,
                        .heads = 3,
                        .m = 4,
                        .n = 5,
                        .k = 6};
  EXPECT_EQ(api::key_of(matmul),
            "batch_matmul:batch=2,heads=3,m=4,n=5,k=6,a_layout=km,a_broadcast=batch,w_broadcast=heads,w_layout=nk");
  std::array<char, 20> small{};
  EXPECT_EQ(qtune_workload_key(&matmul, small.data(), small.size()), QTUNE_BAD_ARGUMENT);
  matmul.out = 9;
  EXPECT_THAT([&] { api::key_of(matmul); }, refused(QTUNE_BAD_ARGUMENT, "out is 9"));
  matmul.op = QTUNE_DENSE;
  EXPECT_THAT([&] { api::key_of(matmul); }, refused(QTUNE_BAD_ARGUMENT, "which its op lacks"));
}

TEST(LibraryAbi, TakesALaterStructThatUsesNothingNew) {
  struct {
    qtune_device_options known{.size = sizeof known + sizeof(std::int64_t), .name = "l4", .compiler = ""};
    std::int64_t later = 0;
  } options;
  EXPECT_EQ(api::Device(options.known).name(), "NVIDIA L4/sm_89/58sm");
  options.later = 1;
  EXPECT_THAT([&] { return api::Device(options.known); }, refused(QTUNE_BAD_ARGUMENT, "upgrade it"));
}

// Programs are compiled against these. A struct may grow at its end, and `sized` must then take the old size too.
static_assert(sizeof(qtune_workload) == 240 && sizeof(qtune_device_options) == 40 && sizeof(qtune_answer) == 72);
static_assert(sizeof(qtune_plan_info) == 96 && sizeof(qtune_binary) == 40 && sizeof(qtune_operands) == 224);
static_assert(sizeof(qtune_launch) == 1080 && sizeof(qtune_executor) == 32);

}  // namespace
}  // namespace qtune::test
