#pragma once

#include "runtime/device.h"

namespace qtune {

/// Whether this processor, under this operating system, runs `isa`.
bool host_runs(Isa isa);

/// This machine's CPU with the last instruction set up to `cap` that it runs. 0 threads means all that this
/// process may use.
Device host_device(Isa cap, int threads);

}  // namespace qtune
