#include "tuner/measure/processes.h"

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "base/format.h"
#include "base/parse.h"
#include "runtime/files.h"

namespace qtune {
namespace {

std::string read_about(int id, const char* file) { return read_file(text::format("/proc/{}/{}", id, file)); }

}  // namespace

std::optional<Process> find_process(int id) {
  // The second field is a name in parentheses, which may hold anything. proc_pid_stat(5) numbers the others.
  constexpr int kSessionField = 6;
  constexpr int kStartField = 22;
  const std::string line = read_about(id, "stat");
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  Process process{.id = id};
  std::string skipped;
  fields >> process.state >> process.parent >> skipped >> process.session;
  for (int field = kSessionField + 1; field < kStartField; ++field) fields >> skipped;
  return fields >> process.start_ticks ? std::optional(process) : std::nullopt;
}

std::vector<Process> all_processes() {
  std::vector<Process> processes;
  std::error_code no_proc;
  for (const std::filesystem::path& entry : std::filesystem::directory_iterator("/proc", no_proc)) {
    const std::optional<int> id = text::parse_integer<int>(entry.filename().native());
    if (const auto process = id ? find_process(*id) : std::nullopt) processes.push_back(*process);
  }
  return processes;
}

bool has_variable(const Process& process, const std::string& assignment) {
  return ('\0' + read_about(process.id, "environ")).find('\0' + assignment + '\0') != std::string::npos;
}

std::string describe(const Process& process) {
  std::string command = read_about(process.id, "cmdline");
  const std::size_t last_slash = command.rfind('/', command.find('\0'));  // of the program's path
  command.erase(0, last_slash + 1);
  std::ranges::replace(command, '\0', ' ');
  command.erase(command.find_last_not_of(' ') + 1);
  return text::format("process {} ({:.60})", process.id, command);
}

}  // namespace qtune
