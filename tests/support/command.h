// Child processes, for tests that use a program as its users do.
#pragma once

#include <filesystem>
#include <map>
#include <reproc++/reproc.hpp>
#include <string>
#include <vector>

namespace qtune::test {

using Words = std::vector<std::string>;
using Environment = std::map<std::string, std::string>;

struct Finished {
  int status;  // 128 and the signal's number, if one ended it
  std::string out;
  std::string err;
};

class Command {
 public:
  /// `environment` adds to this process's own, and overrides it.
  Command(const Words& words, const std::filesystem::path& folder, const Environment& environment = {});

  void signal(int number);

  /// Waits until it has ended, and so has every descendant that shares its stdout or stderr. Throws if that takes
  /// five minutes.
  Finished finish();

 private:
  reproc::process process_;
};

/// File permissions then bind the programs that this process starts, even if it is root's.
void bind_children_by_permissions();

void write_script(const std::filesystem::path& path, const std::string& body);

}  // namespace qtune::test
