#pragma once

#include <functional>

#include "tuner/measure/device_turn.h"

namespace qtune::cli {

/// For WorkerOptions::on_waiting. It says who has the device. Past `end` it throws DeviceBusy: at once if the holder is
/// suspended, and otherwise when the wait has lasted longer than a tuner's turn usually does.
std::function<void(const Wait&)> wait_until(Seconds end);

}  // namespace qtune::cli
