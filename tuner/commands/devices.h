// How the commands find a device and its compiler, and how they share the device with other tuners.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/feedback.h"
#include "tuner/measure/device_turn.h"
#include "tuner/measure/toolchain.h"

namespace qtune {

/// What a command that measures needs from the program that it runs in.
struct Embedder {
  std::vector<std::string> worker_command;  // starts `tune worker` on this machine

  /// Called once the inputs are read and before any worker starts. `tune` catches Ctrl-C from then on.
  std::function<void()> before_measuring = [] {};
};

/// The device that --device names. With no name, it is the one that --target auto picks.
Device device_of(const std::optional<std::string>& named, TargetChoice choice);

/// The identity of the compiler that would build the device's kernels here. If there is none, a notice says so.
std::optional<std::string> compiler_for(const Device& device, const Feedback& feedback);

/// A callback for WorkerOptions::on_waiting, which gives notice of who holds the device. Past `end` it throws
/// DeviceBusy: at once if the holder is suspended, and otherwise when the wait is longer than a tuner's usual turn.
std::function<void(const Wait&)> wait_until(Seconds end, const Feedback& feedback);

}  // namespace qtune
