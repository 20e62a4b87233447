#include "tasks/sources.h"

#include <algorithm>
#include <ranges>
#include <stdexcept>
#include <string>
#include <utility>

#include "base/format.h"
#include "tasks/key.h"

namespace qtune {

std::string first_line_of(const std::filesystem::path& path) {
  std::string head(1 << 16, '\0');
  std::error_code ignored;
  if (std::filesystem::is_regular_file(path, ignored)) std::ifstream(path).read(head.data(), std::ssize(head));
  for (const auto part : std::views::split(head, '\n')) {
    if (const auto line = without_comment({part.begin(), part.end()}); !line.empty()) return std::string(line);
  }
  return "";
}

SourceKind kind_of_source(const std::filesystem::path& path) {
  const std::string line = first_line_of(path);
  const auto has = [&](const char* text) { return line.find(text) != std::string::npos; };
  if (line.starts_with('{')) {
    const bool is_record = (has(R"("input":)") || has(R"("i":)")) && !has("qtune-tasks");
    return is_record ? SourceKind::autotvm_log : SourceKind::tasks_file;
  }
  if (path.extension() == ".log") return SourceKind::autotvm_log;
  const bool is_commented = line.starts_with("//") || line.starts_with("/*");
  return is_commented || path.extension() == ".json" ? SourceKind::tasks_file : SourceKind::model;
}

std::ifstream open_source(const std::filesystem::path& path, std::uintmax_t max_bytes) {
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  std::ifstream file;
  if (!error) file.open(path);
  if (!file.is_open()) throw std::invalid_argument("it cannot be opened; check the path and its permissions");
  if (size > max_bytes) {
    throw std::invalid_argument(text::format("it is past the limit of {} MiB; split it", max_bytes >> 20));
  }
  return file;
}

std::string_view without_comment(std::string_view line) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  line.remove_prefix(std::min(line.find_first_not_of(" \t\r"), line.size()));
  return line.starts_with('#') ? "" : line;
}

TaskList with_layout(const TaskList& list, Layout layout) {
  TaskList result;
  for (Task task : list.tasks()) {
    task.workload = with_layout(task.workload, layout);
    task.workload = parse_key(key_of(task.workload), {task.workload.op});  // validates it, and names it if that fails
    result.add(std::move(task));
  }
  for (const Skipped& node : list.skipped()) result.skip(node);
  return result;
}

}  // namespace qtune
