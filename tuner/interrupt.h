#pragma once

namespace qtune {

/// Thrown from a wait once the user has asked to stop. It is no std::exception, since nothing has gone wrong.
struct Interrupted {};

/// From now on SIGINT and SIGTERM are only noted, the first time; a second ends the process as usual.
void catch_interrupts();

void throw_if_interrupted();

}  // namespace qtune
