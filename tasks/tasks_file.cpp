#include "tasks/tasks_file.h"

#include <fstream>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "tasks/key.h"
#include "text/format.h"

namespace qtune {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* kFormat = "qtune-tasks";
constexpr std::uintmax_t kMaxFileBytes = 64 << 20;
constexpr int kMaxDepth = 16;
constexpr std::int64_t kMaxCount = 1'000'000'000;

Json parse_json(std::istream& text) {
  const auto limit_depth = [](int depth, Json::parse_event_t, const Json&) {
    if (depth > kMaxDepth) throw std::invalid_argument(text::format("it nests past {} levels; flatten it", kMaxDepth));
    return true;
  };
  return Json::parse(text, limit_depth, /*allow_exceptions=*/true, /*ignore_comments=*/true);
}

Task read_task(const Json& entry) {
  const auto key = entry.at("key").get<std::string>();
  const Json count = entry.value("count", Json(1));
  if (!count.is_number_integer() || count < 1 || count > kMaxCount) {
    throw std::invalid_argument(
        text::format("the count of {} is {}; give a whole number from 1 to {}", key, count.dump(), kMaxCount));
  }
  return {parse_key(key), count.get<std::int64_t>(), entry.value("nodes", std::vector<std::string>{})};
}

TaskList read_tasks(const Json& file) {
  if (!file.is_object() || file.value("format", Json()) != kFormat) {
    throw std::invalid_argument(text::format(R"(it lacks "format": "{}"; write one with tune extract -o)", kFormat));
  }
  const Json& version = file.at("version");
  if (!version.is_number_integer() || version < 1 || version > kTasksFileVersion) {
    throw std::invalid_argument(text::format("its version is {} and this build reads up to {}; upgrade qtune",
                                             version.dump(), kTasksFileVersion));
  }
  TaskList list;
  for (const Json& entry : file.at("tasks").get_ref<const Json::array_t&>()) list.add(read_task(entry));
  for (const Json& entry : file.value("skipped", Json::array())) list.skip({entry.at("node"), entry.at("reason")});
  if (list.tasks().empty()) throw std::invalid_argument(R"(it holds no task; add one to "tasks")");
  return list;
}

}  // namespace

std::string to_tasks_json(const TaskList& list) {
  Json file{{"format", kFormat}, {"version", kTasksFileVersion}, {"tasks", Json::array()}, {"skipped", Json::array()}};
  for (const Task& task : list.tasks()) {
    file["tasks"].push_back({{"key", key_of(task.workload)},
                             {"op", name_of(op_of(task.workload))},
                             {"count", task.count},
                             {"macs", macs(task.workload)},
                             {"nodes", task.nodes}});
  }
  for (const Skipped& node : list.skipped()) file["skipped"].push_back({{"node", node.node}, {"reason", node.reason}});
  return file.dump(2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) + '\n';
}

TaskList read_tasks_file(const std::filesystem::path& path) {
  try {
    std::ifstream text(path);
    if (!text) throw std::invalid_argument("it cannot be opened; check the path and its permissions");
    if (std::filesystem::file_size(path) > kMaxFileBytes) {
      throw std::invalid_argument(text::format("it is past the limit of {} MiB; split it", kMaxFileBytes >> 20));
    }
    return read_tasks(parse_json(text));
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    throw std::invalid_argument(text::format("tasks file '{}':{}; correct it, and save it as JSON in UTF-8",
                                             path.string(), what.substr(what.find(']') + 1)));
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(text::format("tasks file '{}': {}", path.string(), error.what()));
  }
}

}  // namespace qtune
