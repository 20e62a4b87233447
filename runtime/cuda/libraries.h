// Finds NVIDIA's libraries other than the driver, which have no one place on a machine.
#pragma once

#include <string>
#include <vector>

#include "runtime/shared_library.h"

namespace qtune {

/// Opens one of `files`, such as "libnvrtc.so.12", from the first of these places that has one:
///
///   1. `folders`, which are separated by colons
///   2. the loader's own path
///   3. the toolkit under CUDA_HOME, or else under /usr/local/cuda
///   4. the `nvidia` packages of the active virtual or conda environment
///   5. those of the `python3` on PATH, which is started to ask where they are
///
/// Throws std::runtime_error with the loader's reason for the first file.
SharedLibrary open_cuda_library(const std::vector<std::string>& files, const std::string& folders = "");

}  // namespace qtune
