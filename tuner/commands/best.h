// tune best.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "db/lookup.h"
#include "formats/source.h"
#include "tuner/commands/devices.h"

namespace qtune {

struct LookupOptions {
  SourceOptions source;
  std::optional<std::string> history;
  std::optional<std::string> device;
  TargetChoice choice;  // narrows a device that is this machine's CPU
};

struct LookupReport {
  struct Entry {
    Task task;
    Answer answer;
  };

  Device device;
  std::vector<Entry> entries;
};

LookupReport look_up_tasks(const LookupOptions& options, const Registry& registry, const Feedback& feedback);

}  // namespace qtune
