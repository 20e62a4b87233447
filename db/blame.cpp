#include "db/blame.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "base/format.h"

namespace qtune {
namespace {

struct Sign {
  Status status;
  std::string_view words;  // in the message; with none, the status alone is the sign
};

constexpr auto kSignsOfTheEnvironment = std::to_array<Sign>({
    {Status::timeout},
    {Status::no_memory},
    // A space holds only configs that should compile, whereas a wrapper, a folder or a lack of memory can fail any.
    {Status::compile_error},
    {Status::crash, "while compiling"},
    // A kernel cannot exit, and raises only the signals of a faulting instruction. The signals below are HUP, INT,
    // QUIT, ABRT (from a library that lacks memory or threads), PIPE, XCPU and XFSZ.
    {Status::crash, "ended with status"},
    {Status::crash, "by signal 1 "},
    {Status::crash, "by signal 2 "},
    {Status::crash, "by signal 3 "},
    {Status::crash, "by signal 6 "},
    {Status::crash, "by signal 13 "},
    {Status::crash, "by signal 24 "},
    {Status::crash, "by signal 25 "},
    // Faults of the card or the host, and the watchdog of a card that drives a display.
    {Status::launch_error, "CUDA_ERROR_ECC_UNCORRECTABLE"},
    {Status::launch_error, "CUDA_ERROR_DEVICE_UNAVAILABLE"},
    {Status::launch_error, "CUDA_ERROR_OPERATING_SYSTEM"},
    {Status::launch_error, "CUDA_ERROR_LAUNCH_TIMEOUT"},
    {Status::launch_error, "CUDA_ERROR_UNKNOWN"},
});

}  // namespace

bool may_be_transient(const Outcome& outcome) {
  return std::ranges::any_of(kSignsOfTheEnvironment, [&](const Sign& sign) {
    return outcome.status == sign.status && outcome.message.find(sign.words) != std::string::npos;
  });
}

std::string may_be_transient_sql(const std::string& row) {
  std::string condition;
  for (const auto& [status, words] : kSignsOfTheEnvironment) {
    condition += text::format("{}{}.status = '{}'", condition.empty() ? "" : "\n  OR ", row, name_of(status));
    if (!words.empty()) condition += text::format(" AND instr({}.message, '{}')", row, words);
  }
  return "(" + condition + ")";
}

}  // namespace qtune
