#include "runtime/cuda/nvml.h"

#include <nvml.h>

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <string>

#include "base/format.h"
#include "runtime/shared_library.h"

namespace qtune {
namespace {

/// NVML numbers the cards in its own order, so only the UUID finds CUDA's. The prefix is "GPU" or "MIG".
std::string nvml_name_of(const char* prefix, const CUuuid& card) {
  std::string name = prefix;
  for (int i = 0; i < std::ssize(card.bytes); ++i) {
    const bool begins_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
    name += text::format("{}{:02x}", begins_group ? "-" : "", static_cast<std::uint8_t>(card.bytes[i]));
  }
  return name;
}

/// Every entry point is one that driver 525 exports.
struct Nvml {
  SharedLibrary library{{"libnvidia-ml.so.1"}, SharedLibrary::Lifetime::process};
  QTUNE_IMPORT(nvmlDeviceGetClockInfo);
  QTUNE_IMPORT(nvmlDeviceGetComputeRunningProcesses_v3);
  QTUNE_IMPORT(nvmlDeviceGetCurrentClocksThrottleReasons);
  QTUNE_IMPORT(nvmlDeviceGetDeviceHandleFromMigDeviceHandle);
  QTUNE_IMPORT(nvmlDeviceGetHandleByUUID);
  QTUNE_IMPORT(nvmlDeviceGetTemperature);
  QTUNE_IMPORT(nvmlInit_v2);
  QTUNE_IMPORT(nvmlShutdown);
};

template <class Value>
std::optional<std::int64_t> query(auto function, auto... arguments) {
  Value value = 0;
  if (function(arguments..., &value) != NVML_SUCCESS) return std::nullopt;
  return value;
}

/// They are counted and not told apart: in a container NVML gives the host's process ids.
std::optional<std::int64_t> other_processes(const Nvml& nvml, nvmlDevice_t card) {
  unsigned count = 0;
  const nvmlReturn_t result = nvml.nvmlDeviceGetComputeRunningProcesses_v3(card, &count, nullptr);
  if (result != NVML_SUCCESS && result != NVML_ERROR_INSUFFICIENT_SIZE) return std::nullopt;
  return std::max(count, 1U) - 1;
}

/// A MIG instance has processes of its own, but the clocks and the temperature of its card.
struct Handles {
  nvmlDevice_t card = nullptr;
  nvmlDevice_t instance = nullptr;  // the card itself, without MIG
};

std::optional<Handles> find_handles(const Nvml& nvml, const CUuuid& uuid) {
  for (const char* prefix : {"GPU", "MIG"}) {
    Handles found;
    if (nvml.nvmlDeviceGetHandleByUUID(nvml_name_of(prefix, uuid).c_str(), &found.instance) != NVML_SUCCESS) continue;
    if (nvml.nvmlDeviceGetDeviceHandleFromMigDeviceHandle(found.instance, &found.card) != NVML_SUCCESS) {
      found.card = found.instance;
    }
    return found;
  }
  return std::nullopt;
}

Conditions read(const Nvml& nvml, const Handles& handles) {
  const auto [card, instance] = handles;
  return {.sm_clock_mhz = query<unsigned>(nvml.nvmlDeviceGetClockInfo, card, NVML_CLOCK_SM),
          .memory_clock_mhz = query<unsigned>(nvml.nvmlDeviceGetClockInfo, card, NVML_CLOCK_MEM),
          .temperature_c = query<unsigned>(nvml.nvmlDeviceGetTemperature, card, NVML_TEMPERATURE_GPU),
          .throttle_reasons = query<unsigned long long>(nvml.nvmlDeviceGetCurrentClocksThrottleReasons, card),
          .other_processes = other_processes(nvml, instance)};
}

/// Null if there is none that works.
std::shared_ptr<const Nvml> open_nvml() try {
  auto nvml = std::make_unique<const Nvml>();
  if (nvml->nvmlInit_v2() != NVML_SUCCESS) return nullptr;
  return {nvml.release(), [](const Nvml* last) { std::unique_ptr<const Nvml>(last)->nvmlShutdown(); }};
} catch (const std::runtime_error&) {
  return nullptr;
}

}  // namespace

Sensors open_sensors(const CUuuid& card) {
  const std::shared_ptr<const Nvml> nvml = open_nvml();
  const std::optional<Handles> handles = nvml ? find_handles(*nvml, card) : std::nullopt;
  if (!handles) return [] { return Conditions{}; };
  return [nvml, handles] { return read(*nvml, *handles); };
}

bool is_slowed(const Conditions& conditions) {
  constexpr std::int64_t kReasons = nvmlClocksThrottleReasonHwSlowdown | nvmlClocksThrottleReasonSwThermalSlowdown |
                                    nvmlClocksThrottleReasonHwThermalSlowdown |
                                    nvmlClocksThrottleReasonHwPowerBrakeSlowdown;
  return (conditions.throttle_reasons.value_or(0) & kReasons) != 0;
}

}  // namespace qtune
