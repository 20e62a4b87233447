// tune build.
#pragma once

#include <string>
#include <vector>

#include "tuner/commands/best.h"

namespace qtune {

struct BuildOptions : LookupOptions {
  std::string output;
  std::string name = "kernels";
  bool strict = false;  // compile and write nothing unless every answer is exact
};

struct BuildReport {
  struct Entry {
    std::string key;
    Answer answer;
    bool checked;  // its binary is the very one that the tuner checked
  };

  Device device;
  std::vector<Entry> entries;
  std::size_t exact = 0;     // of the entries
  std::size_t binaries = 0;  // distinct ones, since tasks may share a binary
  std::size_t checked = 0;   // of the binaries
  bool written = false;
};

BuildReport build_kernels(const BuildOptions& options, const Registry& registry, const Feedback& feedback);

}  // namespace qtune
