#pragma once

#include "templates/registry.h"

namespace qtune {

/// Is `tune worker`: answers requests on stdin until it ends, and gives the exit status. The process exits at once
/// if its stdout loses its reader, even in the middle of a hung kernel.
int serve_worker(const Registry& registry);

}  // namespace qtune
