// A binary that a caller has kept may come back cut short or damaged. Neither the loader nor the CUDA driver is told
// its length, and both trust what it says of itself, so it is checked before either sees it.
#pragma once

#include <string>

#include "runtime/compiler.h"

namespace qtune::deploy {

/// The binary's code, followed by its own checksum and that of the PTX. Loaders ignore what follows an ELF file.
std::string sealed_code(const Binary& binary);

/// Throws std::invalid_argument unless the code is a whole ELF file, and matches its seal if it has one. Code that a
/// caller compiled, or that tune build wrote, has none.
void check_kept_binary(const Binary& binary);

}  // namespace qtune::deploy
