#include "runtime/cuda/driver.h"

#include <array>

#include "base/format.h"
#include "runtime/cuda/cuda_backend.h"

namespace qtune {
namespace {

constexpr int kOldestVersion = 12'000;

SharedLibrary open_library() try {
  return {{"libcuda.so.1"}, SharedLibrary::Lifetime::process};
} catch (const std::runtime_error& error) {
  throw NoGpu(text::format("there is no NVIDIA driver ({}); install one, or use --target cpu", error.what()));
}

std::string error_name(const Driver& driver, CUresult result) {
  const char* name = nullptr;
  return driver.cuGetErrorName(result, &name) == CUDA_SUCCESS ? name : std::to_string(result);
}

}  // namespace

void Driver::check(CUresult result, const char* action) const {
  if (result == CUDA_SUCCESS) return;
  if (result == CUDA_ERROR_OUT_OF_MEMORY) throw std::bad_alloc();
  throw LaunchError(text::format("cannot {} ({})", action, error_name(*this, result)));
}

int Driver::version() const {
  int number = 0;
  check(cuDriverGetVersion(&number), "read the driver's version");
  return number;
}

CUdevice Driver::first_card() const {
  CUdevice card = 0;
  check(cuDeviceGet(&card, 0), "find a GPU");
  return card;
}

int Driver::attribute(CUdevice card, CUdevice_attribute which) const {
  int value = 0;
  check(cuDeviceGetAttribute(&value, which, card), "describe the GPU");
  return value;
}

Device Driver::describe(CUdevice card) const {
  std::array<char, 256> name{};
  check(cuDeviceGetName(name.data(), name.size(), card), "name the GPU");
  return {.target = Target::cuda,
          .model = name.data(),
          .sm = 10 * attribute(card, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                attribute(card, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
          .units = attribute(card, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)};
}

Driver open_driver() {
  SharedLibrary library = open_library();
  // Asked before the rest is bound, since an old driver lacks some of it.
  int version = 0;
  if (library.function<decltype(cuDriverGetVersion)>("cuDriverGetVersion")(&version) == CUDA_SUCCESS &&
      version < kOldestVersion) {
    throw std::runtime_error(
        text::format("the NVIDIA driver supports only CUDA {}.{}; install driver 525 or later, or use --target cpu",
                     version / 1000, version % 1000 / 10));
  }
  Driver driver{std::move(library)};
  const CUresult result = driver.cuInit(0);
  if (result == CUDA_SUCCESS) return driver;
  const std::string message = text::format(
      "the NVIDIA driver offers no GPU ({}); check nvidia-smi and CUDA_VISIBLE_DEVICES, or use --target cpu",
      error_name(driver, result));
  if (result == CUDA_ERROR_NO_DEVICE || result == CUDA_ERROR_STUB_LIBRARY) throw NoGpu(message);
  throw std::runtime_error(message);
}

}  // namespace qtune
