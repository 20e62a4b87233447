// How a command speaks to its user while it runs. `tune` prints these calls, and a program that embeds qtune
// supplies its own.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace qtune {

/// The calls may come from any thread. Their texts may quote a model or a history, and so may hold control characters.
struct Feedback {
  /// One line that the user should read.
  std::function<void(std::string_view line)> notice = [](std::string_view) {};

  /// How much of the work is done, from 0 to 1, and a line that replaces the previous one.
  std::function<void(double fraction, const std::string& status)> progress = [](double, const std::string&) {};
};

/// "1 task", "2 tasks".
inline std::string counted(std::size_t count, std::string_view noun) {
  return std::to_string(count).append(" ").append(noun).append(count == 1 ? "" : "s");
}

}  // namespace qtune
