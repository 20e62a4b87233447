#pragma once

#include "templates/registry.h"

namespace qtune {

/// `tune worker`: answers requests until stdin ends, and gives the exit status. The process exits at once
/// if its stdout loses its reader, even in the middle of a hung kernel.
int serve_worker(const Registry& registry);

}  // namespace qtune
