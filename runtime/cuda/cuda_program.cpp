#include "runtime/cuda/cuda_program.h"

#include <algorithm>
#include <cstdint>

#include "runtime/cuda/limits.h"

namespace qtune {
namespace {

/// Whether an error of loading says nothing about the code.
bool lacks_memory_or_context(CUresult result) {
  return result == CUDA_ERROR_OUT_OF_MEMORY || result == CUDA_ERROR_NOT_INITIALIZED ||
         result == CUDA_ERROR_DEINITIALIZED || result == CUDA_ERROR_INVALID_CONTEXT ||
         result == CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

}  // namespace

CudaModuleHandle load_module(const Driver& driver, const Binary& binary) {
  CUmodule module = nullptr;
  CUresult result = driver.cuModuleLoadData(&module, binary.code.data());
  // Drivers differ in how they refuse a cubin: NO_BINARY_FOR_GPU, INVALID_IMAGE and INVALID_SOURCE all occur.
  if (result != CUDA_SUCCESS && !lacks_memory_or_context(result) && !binary.ptx.empty()) {
    result = driver.cuModuleLoadData(&module, binary.ptx.c_str());
  }
  if (result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION || result == CUDA_ERROR_JIT_COMPILER_NOT_FOUND) {
    throw std::runtime_error("the NVIDIA driver cannot compile this NVRTC's PTX; update the driver");
  }
  if (result == CUDA_ERROR_INVALID_CONTEXT) {
    throw std::runtime_error("this thread has no CUDA context; call cudaSetDevice or cuCtxSetCurrent first");
  }
  driver.check(result, "load the kernel");
  return {module, driver.cuModuleUnload};
}

CudaProgram::CudaProgram(const Driver& driver, const Plan& plan, const Binary& binary)
    : driver_(driver), module_(load_module(driver, binary)) {
  for (const auto* launches : {&plan.pack, &plan.run}) {
    for (const Launch& launch : *launches) {
      CUfunction& function = functions_[launch.kernel];
      driver.check(driver.cuModuleGetFunction(&function, module_.get(), launch.kernel.c_str()), "find the kernel");
      if (launch.shared_bytes <= kPlainSharedBytes) continue;
      driver.check(
          driver.cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, launch.shared_bytes),
          "give the kernel its shared memory");
    }
  }
}

void CudaProgram::launch(const Launch& launch, const Grid& grid, const void* arguments, CUstream stream) const {
  // Saturated, so that the driver refuses a grid which is too large, and none wraps around to a smaller one.
  const auto blocks = [](std::int64_t count) {
    return static_cast<unsigned>(std::min<std::int64_t>(count, UINT32_MAX));
  };
  void* parameter = const_cast<void*>(arguments);  // the driver only reads it
  driver_.check(driver_.cuLaunchKernel(functions_.at(launch.kernel), blocks(grid.x), blocks(grid.y), blocks(grid.z),
                                       launch.threads, 1, 1, launch.shared_bytes, stream, &parameter, nullptr),
                "launch the kernel");
}

}  // namespace qtune
