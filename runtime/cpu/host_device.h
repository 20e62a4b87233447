#pragma once

#include "runtime/device.h"

namespace qtune {

/// Whether this processor, under this operating system, runs `isa`.
bool host_runs(Isa isa);

/// The cores that this process may run on, but no more than its control group's CPU quota pays for.
int default_threads();

/// This machine's CPU with the last instruction set up to `cap` that it runs. 0 threads means default_threads().
Device host_device(Isa cap, int threads);

}  // namespace qtune
