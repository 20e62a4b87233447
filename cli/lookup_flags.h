// The flags of the commands that only read a history.
#pragma once

#include <optional>
#include <string>

#include "db/history.h"
#include "tuner/measure/toolchain.h"

namespace qtune::cli {

/// --db. A missing default history is empty, and a missing named one is std::invalid_argument.
History open_history(const std::optional<std::string>& named,
                     History (*read)(const std::filesystem::path&) = History::read);

/// --device. Left out, it is what --target auto picks.
Device device_of(const std::optional<std::string>& named, TargetChoice choice);

/// The identity of the compiler that would build the device's kernels here. If there is none, says so.
std::optional<std::string> compiler_for(const Device& device);

}  // namespace qtune::cli
