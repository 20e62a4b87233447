#pragma once

#include <map>
#include <memory>
#include <string>

#include "runtime/compiler.h"
#include "runtime/cuda/driver.h"

namespace qtune {

using CudaModuleHandle = std::unique_ptr<CUmod_st, decltype(Driver::cuModuleUnload)>;

/// Loads the cubin into the calling thread's context, or the PTX if the driver refuses the cubin.
CudaModuleHandle load_module(const Driver& driver, const Binary& binary);

/// A plan's program, loaded into the calling thread's context. That and the driver must outlive it.
class CudaProgram {
 public:
  CudaProgram(const Driver& driver, const Plan& plan, const Binary& binary);

  /// Neither allocates nor waits for the GPU.
  void launch(const Launch& launch, const Grid& grid, const void* arguments, CUstream stream) const;

 private:
  const Driver& driver_;
  CudaModuleHandle module_;
  std::map<std::string, CUfunction> functions_;
};

}  // namespace qtune
