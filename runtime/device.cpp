#include "runtime/device.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <stdexcept>
#include <utility>

#include "base/format.h"

namespace qtune {
namespace {

constexpr std::array<std::string_view, 6> kIsaNames{"portable", "avx2", "avx_vnni", "avx512", "avx512_vnni", "amx"};

// Each is what such a card reports of itself, so that a machine with no GPU finds the card's records.
constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kPresets{{
    {"t4", "Tesla T4/sm_75/40sm"},
    {"a100", "NVIDIA A100-SXM4-40GB/sm_80/108sm"},
    {"a10g", "NVIDIA A10G/sm_86/80sm"},
    {"l4", "NVIDIA L4/sm_89/58sm"},
    {"h100", "NVIDIA H100 80GB HBM3/sm_90/132sm"},
    {"h200", "NVIDIA H200/sm_90/132sm"},
}};

std::optional<int> number_between(std::string_view prefix, std::string_view text, std::string_view suffix) {
  constexpr int kLargest = 100'000;
  if (!text.starts_with(prefix)) return std::nullopt;
  int number = 0;
  const auto [end, error] = std::from_chars(text.begin() + prefix.size(), text.end(), number);
  const bool fits = error == std::errc{} && number >= 1 && number <= kLargest;
  return fits && std::string_view(end, text.end()) == suffix ? std::optional(number) : std::nullopt;
}

/// Cuts off and returns what follows the last slash. A model's name may hold slashes, so names are read backwards.
std::string_view take_last(std::string_view& name) {
  const std::size_t slash = name.rfind('/');
  if (slash == std::string_view::npos) return {};
  const std::string_view last = name.substr(slash + 1);
  name = name.substr(0, slash);
  return last;
}

}  // namespace

std::string_view name_of(Target target) { return target == Target::cuda ? "cuda" : "cpu"; }

std::string_view name_of(Isa isa) { return kIsaNames.at(static_cast<std::size_t>(isa)); }

std::vector<std::string> isa_names() { return {kIsaNames.begin(), kIsaNames.end()}; }

Isa parse_isa(std::string_view name) {
  const auto* const found = std::ranges::find(kIsaNames, name);
  if (found != kIsaNames.end()) return static_cast<Isa>(found - kIsaNames.begin());
  std::string known;
  for (const std::string_view isa : kIsaNames) known.append(" ").append(isa);
  throw std::invalid_argument(text::format("'{}' is no instruction set; use one of{}", name, known));
}

int parse_sm(std::string_view architecture) {
  if (const auto sm = number_between("sm_", architecture, "")) return *sm;
  throw std::invalid_argument(text::format("'{}' is no GPU architecture; write it as in sm_75", architecture));
}

std::string architecture_of(const Device& device) {
  return device.target == Target::cuda ? text::format("sm_{}", device.sm) : std::string(name_of(device.isa));
}

std::string name_of(const Device& device) {
  const std::string_view unit = device.target == Target::cuda ? "sm" : "t";
  return text::format("{}/{}/{}{}", device.model, architecture_of(device), device.units, unit);
}

Device parse_device(std::string_view name) {
  std::string_view model = name;
  for (const auto& [preset, full_name] : kPresets) {
    if (name == preset || name == full_name.substr(0, full_name.find('/'))) model = full_name;
  }
  const std::string_view units = take_last(model);
  const std::string_view architecture = take_last(model);
  if (const auto count = number_between("", units, "sm")) {
    return {.target = Target::cuda, .model = std::string(model), .sm = parse_sm(architecture), .units = *count};
  }
  if (const auto count = number_between("", units, "t")) {
    return {.target = Target::cpu, .model = std::string(model), .isa = parse_isa(architecture), .units = *count};
  }
  std::string presets;
  for (const auto& [preset, full_name] : kPresets) presets.append(preset).append(", ");
  throw std::invalid_argument(
      text::format("there is no device '{}'; use cpu, {}or the name that tune run printed, such as '{}'", name, presets,
                   kPresets[0].second));
}

}  // namespace qtune
