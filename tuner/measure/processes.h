// What /proc says of this machine's processes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace qtune {

struct Process {
  int id = 0;
  int parent = 0;
  int session = 0;
  char state = '?';
  std::uint64_t start_ticks = 0;  // tells it from a later process with the same id

  bool is_suspended() const { return state == 'T' || state == 't'; }
  bool has_ended() const { return state == 'Z' || state == 'X'; }
};

/// Nothing if it has gone, or is hidden from this user.
std::optional<Process> find_process(int id);

std::vector<Process> all_processes();

/// Whether it started with that NAME=VALUE in its environment.
bool has_variable(const Process& process, const std::string& assignment);

/// As in "process 812 (tune run model.onnx)".
std::string describe(const Process& process);

}  // namespace qtune
