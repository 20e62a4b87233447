#include "cli/lookup_flags.h"

#include <filesystem>

#include "base/format.h"
#include "cli/commands.h"
#include "cli/output.h"

namespace qtune::cli {

History open_history(const std::optional<std::string>& named, History (*read)(const std::filesystem::path&)) {
  if (named) return read(*named);
  return std::filesystem::exists(kDefaultHistory) ? read(kDefaultHistory) : History::temporary();
}

Device device_of(const std::optional<std::string>& named, TargetChoice choice) {
  if (named && named != "cpu") return parse_device(*named);
  if (named) choice.target = Target::cpu;
  return choose_device(choice);
}

std::optional<std::string> compiler_for(const Device& device) try {
  return open_compiler(device)->identity();
} catch (const std::runtime_error& error) {
  tell(text::format("a change of compiler cannot be noticed: {}", error.what()));
  return std::nullopt;
}

}  // namespace qtune::cli
