#pragma once

#include <memory>
#include <string>

namespace indicators {
class ProgressBar;
}

namespace qtune::cli {

/// A bar on stderr if that is a terminal. In a log there is none.
class ProgressLine {
 public:
  ProgressLine();
  ~ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  void show(double fraction, const std::string& text);

  /// Call before printing anything else.
  void clear();

 private:
  std::unique_ptr<indicators::ProgressBar> bar_;
};

}  // namespace qtune::cli
