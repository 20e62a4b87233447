#include "deploy/library/device.h"

#include <memory>

#include "base/format.h"
#include "deploy/library/boundary.h"
#include "runtime/compiler.h"
#include "runtime/cpu/host_device.h"
#include "runtime/cuda/driver.h"

namespace qtune::deploy {
namespace {

Device current_gpu() {
  CUdevice card = 0;
  if (cuda_driver().cuCtxGetDevice(&card) != CUDA_SUCCESS) card = cuda_driver().first_card();
  return cuda_driver().describe(card);
}

Device device_of(const qtune_device_options& options) {
  constexpr int kMostThreads = 100'000;
  const std::string_view name = required(options.name, "the device's name");
  if (name == "cuda") return current_gpu();
  if (name != "cpu") return parse_device(name);
  if (options.threads < 0 || options.threads > kMostThreads) {
    throw std::invalid_argument(text::format("threads is {}; give 0 to {}", options.threads, kMostThreads));
  }
  return host_device(options.max_isa != nullptr ? parse_isa(options.max_isa) : kWidestIsa,
                     static_cast<int>(options.threads));
}

std::optional<std::string> compiler_of(const Device& device, const char* given) {
  if (given != nullptr) return *given != '\0' ? std::optional<std::string>(given) : std::nullopt;
  try {
    return open_compiler(device)->identity();
  } catch (const std::runtime_error&) {
    return std::nullopt;  // a lookup needs none, and what does will say so
  }
}

}  // namespace

const Driver& cuda_driver() {
  static const Driver* const kDriver = new Driver(open_driver());
  return *kDriver;
}

}  // namespace qtune::deploy

using namespace qtune::deploy;

qtune_status qtune_device_open(const qtune_device_options* options, qtune_device** device) {
  return create(device, [&] {
    const qtune::Device found = device_of(sized(options, "the device's options"));
    return std::make_unique<qtune_device>(found, name_of(found), compiler_of(found, options->compiler));
  });
}

void qtune_device_free(qtune_device* device) { delete device; }

const char* qtune_device_name(const qtune_device* device) { return device != nullptr ? device->name.c_str() : nullptr; }
