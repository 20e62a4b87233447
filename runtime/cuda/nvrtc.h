// NVRTC with other settings than the ones that qtune's own kernels are compiled with.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/compiler.h"

namespace qtune {

struct NvrtcSettings {
  /// The first that is found is used. 12 comes first because its code runs on older drivers.
  std::vector<std::string> libraries{"libnvrtc.so.12", "libnvrtc.so.13"};

  /// All but the architecture. Kernels spell out each fmaf, and the reference fuses nothing else.
  std::vector<std::string> flags{"--std=c++17", "--fmad=false", "--ptxas-options=-v"};
};

/// Throws std::runtime_error if none of the libraries is installed.
std::unique_ptr<Compiler> open_nvrtc(int sm, const NvrtcSettings& settings);

}  // namespace qtune
