#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "base/feedback.h"

namespace indicators {
class ProgressBar;
}

namespace qtune::cli {

/// A bar on stderr if that is a terminal. A log gets a line now and then instead.
class ProgressLine {
 public:
  ProgressLine();
  ~ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  void show(double fraction, const std::string& text);

  /// Says when a stage begins, and then shows its steps.
  void show(std::string_view stage, std::size_t done, std::size_t total);

  /// Call before printing anything else.
  void clear();

  /// Prints a command's notices, and shows its progress on this line.
  Feedback feedback();

 private:
  std::unique_ptr<indicators::ProgressBar> bar_;
  std::chrono::steady_clock::time_point last_line_ = std::chrono::steady_clock::now();
};

}  // namespace qtune::cli
