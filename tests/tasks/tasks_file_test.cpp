#include "tasks/tasks_file.h"

#include <gmock/gmock.h>

#include "runtime/files.h"
#include "tasks/key.h"
#include "tasks/operators/product.h"

namespace qtune {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr const char* kVersion1 = QTUNE_SOURCE_DIR "/tests/tasks/fixtures/tasks-v1.json";

TaskList read_text(const std::string& text) {
  const TemporaryFolder folder;
  write_file(folder.path() / "tasks.json", text);
  return read_tasks_file(folder.path() / "tasks.json");
}

std::string with_tasks(const std::string& tasks) {
  return R"({"format": "qtune-tasks", "version": 1, "tasks": )" + tasks + "}";
}

TEST(TasksFile, Version1OpensWhole) {
  const TaskList list = read_tasks_file(kVersion1);
  const Workload first = parse_key("dense:m=128,n=768,k=768,a=u8,a_zero=tensor,out=f32,epilogue=bias_f32");
  EXPECT_THAT(list.tasks(),
              ElementsAre(Task{first, 2, {"query", "clé \"2\""}}, Task{workload_of({.shape = Dense{1, 2, 3}})}));
  EXPECT_THAT(list.skipped(), ElementsAre(Skipped{"scores", "it is batched"}));
  EXPECT_EQ(to_tasks_json(list), read_file(kVersion1));
}

TEST(TasksFile, TakesWhatEditorsSaveAndMergesEqualWorkloads) {
  const TaskList list =
      read_text("\xef\xbb\xbf// mine\r\n" +
                with_tasks(R"([{"key": "dense:m=1,n=2,k=3"}, {"key": "dense:k=3,n=2,m=1", "count": 4.0}])"));
  EXPECT_THAT(list.tasks(), ElementsAre(Task{workload_of({.shape = Dense{1, 2, 3}}), 5}));
}

TEST(TasksFile, NamesWhatIsWrong) {
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "parse error"},
           {"[]", "qtune-tasks"},
           {R"({"format": "qtune-tasks", "version": 2, "tasks": []})", "upgrade qtune"},
           {with_tasks("[]"), "no task"},
           {with_tasks("[{}]"), "tasks[0]: key 'key' not found"},
           {with_tasks("{}"), "no list"},
           {R"({"format": "qtune-tasks", "version": "1", "tasks": []})", "without quotes"},
           {with_tasks(R"([{"key": "dense:m=1"}])"), "task key 'dense:m=1'"},
           {with_tasks(R"([{"key": "dense:m=1,n=1,k=1", "count": 1.5}])"), "whole number"},
           {with_tasks(R"([{"key": "dense:m=1,n=1,k=1", "count": 0}])"), "whole number"},
           {with_tasks(std::string(100'000, '[')), "16 levels"},
       }) {
    EXPECT_THAT([&] { read_text(text); }, ThrowsMessage<std::invalid_argument>(HasSubstr(cause))) << cause;
  }
}

}  // namespace
}  // namespace qtune
