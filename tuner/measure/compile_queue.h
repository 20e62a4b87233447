#pragma once

#include <future>
#include <memory>

#include "runtime/compiler.h"

namespace qtune {

/// Compiles on TBB's threads, oldest request first, while the caller does something else.
class CompileQueue {
 public:
  explicit CompileQueue(const Compiler& compiler);

  /// Drops what has not started, and waits for the rest.
  ~CompileQueue();

  CompileQueue(const CompileQueue&) = delete;
  CompileQueue& operator=(const CompileQueue&) = delete;

  /// The future holds what the compiler throws.
  std::shared_future<Binary> submit(Program program);

  /// Returns when nothing is compiling.
  void drain();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace qtune
